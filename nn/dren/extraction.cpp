// A frozen trunk gives one view of an image the same features in every epoch, fold and run, so they are computed once.

#include <dren/data/io/bytes.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/trunk.h>
#include <dren/nn/dren/workload.h>

#include <algorithm>

namespace dren {
namespace {

/// An image's summary, as it stands in front of the trunk's part of each record.
struct StoredSummary {
  uint64_t content = 0;
  uint64_t deep = 0;
  SampleRange range;

  static StoredSummary of(const ImageSummary& summary) {
    return {summary.content, summary.range.has_value(), summary.range.value_or(SampleRange())};
  }
  ImageSummary unpacked() const { return {content, deep != 0 ? std::optional(range) : std::nullopt}; }
};

/// The images that any of the peers lacks. All must work from one list, though their caches may differ.
std::vector<int64_t> missing_anywhere(const std::vector<char>& present, const Peers& peers) {
  const std::vector<std::string> all = peers.all_gather({present.begin(), present.end()});
  std::vector<int64_t> missing;
  for (int64_t i = 0; i < std::ssize(present); ++i) {
    if (std::ranges::any_of(all, [&](const std::string& theirs) { return theirs.at(i) == 0; })) missing.push_back(i);
  }
  return missing;
}

/// Passes images through the trunk, or finds their records in the cache. A record holds the image's summary, its
/// features and, for the test view, a thumbnail, so that a run with a warm cache decodes nothing.
class Extraction {
 public:
  Extraction(Workload& workload, const FrozenTrunk& trunk, const Settings& settings, const Resources& resources)
      : workload_(workload),
        trunk_(trunk),
        settings_(settings),
        resources_(resources),
        cache_(resources.cache, resources.progress) {}

  /// The test view, which also inspects the images. How to read a deep image depends on the training images' range,
  /// so the first pass only summarises those, and a second one gives their features.
  FeatureSet::View test_view() {
    FeatureSet::View features(workload_.data.size());
    workload_.thumbnails.resize(features.size());
    const Preprocessing rangeless = preprocessing_of(settings_, resources_.precision, {});
    pass(context(0), 0, features, [&](int64_t item) { return summarise_and_view(item, rangeless); });
    const std::vector<int64_t> dropped = inspect_workload(workload_, settings_, resources_);
    erase_at(features, dropped);
    erase_at(workload_.thumbnails, dropped);
    if (std::ranges::any_of(features, &std::vector<Half>::empty)) complete(0, features);
    return features;
  }

  /// Fills in the empty rows of a view of inspected images.
  void complete(int64_t view, FeatureSet::View& features) {
    const std::optional<SampleRange>& range = workload_.preprocessing.range;
    const std::string of_range = range ? text(std::hexfloat, range->black, ' ', range->white) : "of the type";
    const std::optional<int64_t> draw = view == 0 ? std::nullopt : std::optional(view);
    pass(context(view) + "; range " + of_range, view, features,
         [&](int64_t item) { return workload_.view(item, draw, settings_.seed); });
  }

 private:
  /// All that decides a record, besides the image's bytes and the range.
  std::string context(int64_t view) const {
    std::string context =
        text("code ", DREN_FEATURE_CODE, "; weights ", hex(workload_.weights), "; on ", resources_.backend->name(),
             resources_.precision == Precision::fast ? " fast" : " exact", "; size ", settings_.size, ' ',
             settings_.fit, "; averages ", trunk_.shape().averages, ", map ", trunk_.shape().map);
    if (view > 0) context += text("; view ", view, " of seed ", settings_.seed);
    for (const std::string& codec : image_codecs()) context += "; " + codec;
    return context;
  }

  /// An unreadable file is left without a summary, for inspect_images() to report.
  Image summarise_and_view(int64_t item, const Preprocessing& how) const {
    try {
      if (workload_.data.items[item].file_digest == Digest{}) return {};
      Image view;
      const MappedFile file = open_item(workload_.data, item);
      ImageSummary& summary = workload_.data.items[item].summary;
      summary = summarise_image(file.bytes(), how.decoding(),
                                [&](const Image& image) { view = dren::test_view(image, how); });
      return summary.range ? Image() : view;
    } catch (const InputError&) {
      return {};
    }
  }

  void keep(int64_t item, std::string_view record, int64_t view, FeatureSet::View& features) const {
    ByteReader reader(record);
    workload_.data.items[item].summary = reader.read<StoredSummary>().unpacked();
    if (reader.rest().empty()) return;
    features[item] = trunk_.halves(reader.rest());
    if (view == 0) workload_.thumbnails[item] = trunk_.thumbnail(reader.rest());
  }

  /// Keeps what the cache has, and returns the items that are left to compute.
  std::vector<int64_t> recall(const std::string& context, int64_t view, FeatureSet::View& features) {
    std::vector<Digest> digests(features.size());
    std::vector<char> present(features.size());
    std::ranges::transform(workload_.data.items, digests.begin(), &Item::file_digest);
    std::ranges::transform(features, present.begin(), [](const std::vector<Half>& row) { return !row.empty(); });
    cache_.find(context, digests, [&](int64_t item, std::string_view record) {
      keep(item, record, view, features);
      present[item] = 1;
    });
    return missing_anywhere(present, resources_.peers);
  }

  std::vector<std::string> records_of(std::span<const int64_t> items, int64_t view, const ViewMaker& make_view,
                                      const std::function<void(int64_t)>& report) const {
    return resources_.peers.share_out(std::ssize(items), [&](int64_t begin, int64_t end) {
      std::vector<std::string> records =
          trunk_(begin, end, [&](int64_t i) { return make_view(items[i]); }, view == 0, report);
      for (int64_t i = begin; i < end; ++i) {
        const StoredSummary summary = StoredSummary::of(workload_.data.items[items[i]].summary);
        records[i - begin].insert(0, bytes_of(std::span(&summary, 1)));
      }
      return records;
    });
  }

  /// It stops early at an unreadable file that will end the run.
  void pass(const std::string& context, int64_t view, FeatureSet::View& features, const ViewMaker& make_view) {
    const std::vector<int64_t> missing = recall(context, view, features);
    const int64_t views = settings_.held_views();
    const std::string stage = "Computing features" + (views > 1 ? text(", view ", view + 1, " of ", views) : "");
    const int64_t total = std::ssize(missing);
    const int64_t chunk = FrozenTrunk::chunk(resources_.peers.count);
    for (int64_t first = 0; first < total; first += chunk) {
      const auto items = std::span(missing).subspan(first, std::min(chunk, total - first));
      const std::vector<std::string> records = records_of(items, view, make_view, [&](int64_t done) {
        resources_.progress.step(stage, first + done * resources_.peers.count, total);
      });
      std::vector<ShardRecord> readable;
      for (size_t i = 0; i < items.size(); ++i) {
        keep(items[i], records[i], view, features);
        const Item& item = workload_.data.items[items[i]];
        if (item.summary.content != 0) readable.push_back({item.file_digest, records[i]});
      }
      cache_.insert(context, readable);
      if (readable.size() < items.size() && !settings_.skip_bad) return;
    }
    if (total > 0) resources_.progress.step(stage, total, total);
  }

  Workload& workload_;
  const FrozenTrunk& trunk_;
  const Settings& settings_;
  const Resources& resources_;
  FeatureCache cache_;
};

FeatureSet::FreshViews fresh_views(const Workload& workload, const std::shared_ptr<const FrozenTrunk>& trunk,
                                   uint64_t seed) {
  const auto images =
      std::make_shared<const Workload>(Workload{.data = workload.data, .preprocessing = workload.preprocessing});
  return [=](std::span<const int32_t> rows, int64_t epoch) {
    return trunk->halves((*trunk)(0, std::ssize(rows), [&](int64_t i) { return images->view(rows[i], epoch, seed); }));
  };
}

}  // namespace

void extract_features(Workload& workload, const Settings& settings, const Resources& resources) {
  Dataset& data = workload.data;
  if (data.is_table()) {
    workload.features = FeatureSet(Tensor::from(std::exchange(data.features, {}), {data.size(), data.columns}));
    return;
  }
  workload.features = {};
  const auto trunk =
      std::make_shared<const FrozenTrunk>(*workload.trunk, settings, *resources.backend, resources.precision);
  const int64_t view_count = settings.held_views();
  const size_t bytes = view_count * data.size() * trunk->shape().width() * sizeof(Half);
  require(bytes <= cpu().free_memory(), data.root.string(), ": the features of its ", data.size(), " images need ",
          bytes >> 20, " MB of memory, and ", cpu().free_memory() >> 20,
          " MB are free; --histogram and --views ask for the most");

  Extraction extraction(workload, *trunk, settings, resources);
  std::vector<FeatureSet::View> views;
  views.push_back(extraction.test_view());
  for (int64_t view = 1; view < view_count; ++view) extraction.complete(view, views.emplace_back(data.size()));
  const bool fresh = settings.draws_views();
  workload.features =
      FeatureSet(trunk->shape(), std::move(views), fresh ? fresh_views(workload, trunk, settings.seed) : nullptr);
}

}  // namespace dren
