#include <dren/data/hash.h>
#include <dren/data/io/bytes.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/keys.h>
#include <dren/nn/dren/recipe.h>

namespace dren {

std::vector<Digest> file_digests(int64_t count, const std::function<ImageFile(int64_t)>& file, FeatureCache& cache,
                                 const Progress& progress) {
  const std::string context = "file digests";
  std::vector<Digest> stamps(count), digests(count);
  parallel_for(count, [&](int64_t i) {
    const ImageFile image = file(i);
    const std::string stamp = image.in_memory ? "" : file_stamp(image.path);
    stamps[i] = stamp.empty() ? Digest() : sha256(stamp);
  });
  cache.find(context, stamps,
             [&](int64_t i, std::string_view record) { digests[i] = ByteReader(record).read<Digest>(); });

  const std::vector<int32_t> unknown = rows_where(count, [&](int32_t i) { return digests[i] == Digest(); });
  int64_t done = 0;
  for_each_batch(unknown, 64 * thread_count(), [&](Rows batch) {
    progress.step("Reading images", done, std::ssize(unknown));
    done += std::ssize(batch);
    parallel_for(std::ssize(batch), [&](int64_t i) {
      try {
        digests[batch[i]] = sha256(file(batch[i]).read());
      } catch (const InputError&) {  // The extraction meets it again, and lists it with all the others.
        stamps[batch[i]] = {};
      }
    });
  });
  std::vector<ShardRecord> records;
  for (const int32_t i : unknown) {
    if (stamps[i] != Digest()) records.push_back({stamps[i], bytes_of(digests[i])});
  }
  cache.insert(context, records);
  return digests;
}

std::string feature_context(const std::string& backbone, const Trunk& trunk, const Settings& settings,
                            Precision precision) {
  const FeatureRequest request = recipe_of(settings).input(settings).request;
  std::string context = text(code_context(), "; weights ", content_hash(bytes_of(content_hashes(trunk.state()))),
                             precision == Precision::fast ? "; fast" : "; exact", "; size ", settings.size, ' ',
                             settings.fit, "; pooled ", trunk.feature_shape(settings.size, request).pooled, "; map ",
                             request.map_stage, "; bands ", settings.bands, "; ", backbone);
  for (const std::string& codec : image_codecs()) context += "; " + codec;
  return context;
}

std::string range_context(const std::optional<SampleRange>& range) {
  return range ? text("; range ", std::hexfloat, range->black, ' ', range->white) : "; whole range";
}

std::string code_context() { return text("code ", DREN_FEATURE_CODE); }

}  // namespace dren
