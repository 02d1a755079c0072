#include <dren/data/hash.h>
#include <dren/data/io/bytes.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/keys.h>
#include <dren/nn/dren/recipe.h>

namespace dren {

std::vector<FileVersion> file_versions(int64_t count, const std::function<ImageFile(int64_t)>& file,
                                       FeatureCache& cache, const Progress& progress) {
  const std::string context = "file digests";
  std::vector<Digest> stamps(count);
  std::vector<FileVersion> versions(count);
  parallel_for(count, [&](int64_t i) {
    const std::string stamp = file(i).stamp();
    if (stamp.empty()) return;
    stamps[i] = sha256(stamp);
    versions[i].stamp = content_hash(stamp);
  });
  cache.find(context, stamps,
             [&](int64_t i, std::string_view record) { versions[i].digest = ByteReader(record).read<Digest>(); });

  const std::vector<int32_t> unknown = rows_where(count, [&](int32_t i) { return versions[i].digest == Digest(); });
  int64_t done = 0;
  for_each_batch(unknown, 64 * thread_count(), [&](Rows batch) {
    progress.step("Reading images", done, std::ssize(unknown));
    done += std::ssize(batch);
    parallel_for(std::ssize(batch), [&](int64_t i) {
      try {
        versions[batch[i]].digest = sha256(file(batch[i]).read());
      } catch (const InputError&) {  // The extraction meets it again, and lists it with all the others.
        stamps[batch[i]] = {};
      }
    });
  });
  std::vector<ShardRecord> records;
  for (const int32_t i : unknown) {
    if (stamps[i] != Digest()) records.push_back({stamps[i], bytes_of(versions[i].digest)});
  }
  cache.insert(context, records);
  return versions;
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
