#include <dren/data/io/files.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/recipe.h>
#include <dren/nn/dren/trunk.h>
#include <dren/weights/pretrained.h>

#include <algorithm>
#include <cstring>
#include <future>

namespace dren {
namespace {

/// Small enough for little memory on two cores, and large enough to fill a GPU, which comes with many.
int64_t usual_batch() { return std::clamp(16 * thread_count(), 32, 256); }

bool is_finite(Half half) { return (half & 0x7c00) != 0x7c00; }

}  // namespace

std::string weights_source(const Settings& settings) {
  return settings.weights.empty() ? "timm/" + settings.backbone + ".tv_in1k" : settings.weights;
}

ResNet load_trunk(const Settings& settings, const Progress& progress) {
  if (settings.weights == "random") {
    const ResNet fresh(Scope::random(settings.seed), ResNetLayout::named(settings.backbone));
    return saved_trunk(fresh.state(), settings.backbone);
  }
  const std::filesystem::path file = find_weights(weights_source(settings), progress);
  NamedTensors state = from_pytorch(read_trunk(file, settings.backbone));
  return naming_file(file, [&] { return saved_trunk(std::move(state), settings.backbone); });
}

ResNet saved_trunk(NamedTensors state, const std::string& backbone, Backend& backend) {
  ResNetLayout layout = ResNetLayout::named(backbone);
  if (const auto scales = state.find("bn1.weight"); scales != state.end()) {
    layout.width = std::max<int64_t>(scales->second.count(), 1);
  }
  return {Scope::saved(std::move(state), backend), layout};
}

ResNetOutputs trunk_outputs(const FeatureRequest& request) {
  using Averages = ResNetOutputs::Averages;
  return {request.map_stage > 0 ? std::vector{request.map_stage} : std::vector<int>{},
          request.every_block ? Averages::every_block : Averages::last_block};
}

FeatureShape feature_shape(const ResNetLayout& layout, const Settings& settings) {
  const FeatureRequest request = recipe_of(settings).request(settings);
  FeatureShape shape = {.averages = layout.channels(), .last_block = layout.channels()};
  if (request.every_block) {
    shape.averages = 0;
    for (int stage = 1; stage <= ResNetLayout::stages; ++stage) {
      shape.averages += layout.blocks[stage - 1] * layout.channels(stage);
    }
  }
  if (request.map_stage > 0) shape.map = layout.map_shape(settings.size, request.map_stage);
  return shape;
}

Preprocessing preprocessing_of(const Settings& settings, Precision precision, std::optional<SampleRange> range) {
  return {settings.size, settings.fit == "whole" ? Fit::whole : Fit::crop, range, precision == Precision::fast};
}

Tensor trunk_input(int64_t begin, int64_t end, int64_t size, const ViewMaker& view) {
  Tensor images = Tensor::empty({end - begin, size, size, 3});
  const size_t values = size * size * 3;
  std::vector<int32_t> viewed = first_rows(end - begin);
  parallel_for(end - begin, [&](int64_t i) {
    if (const Image image = view(begin + i); image.rgb.empty()) {
      viewed[i] = -1;
    } else {
      normalise(image, {images.data() + i * values, values});
    }
  });
  if (std::erase(viewed, -1) == 0) return images;
  return viewed.empty() ? Tensor() : rows_of(images, viewed);
}

FrozenTrunk::FrozenTrunk(ResNet trunk, const Settings& settings, Backend& backend, Precision precision)
    : trunk_(std::move(trunk)),
      size_(settings.size),
      request_(recipe_of(settings).request(settings)),
      shape_(feature_shape(trunk_.layout(), settings)),
      backend_(&backend),
      precision_(precision) {}

// Peers must agree on it, whatever their cores.
int64_t FrozenTrunk::chunk(int peers) { return peers == 1 ? 8 * usual_batch() : 256 * peers; }

const PreparedNetwork& FrozenTrunk::plan() const {
  const std::lock_guard lock(preparing_);
  if (!plan_) plan_.emplace(trunk_.freeze(size_, size_, trunk_outputs(request_)), *backend_, precision_);
  return *plan_;
}

std::vector<std::string> FrozenTrunk::operator()(int64_t begin, int64_t end, const ViewMaker& view, bool thumbnails,
                                                 const std::function<void(int64_t)>& on_batch) const {
  const PreparedNetwork& network = plan();  // Before any progress is reported, or it would skew the time left.
  std::vector<std::optional<std::string>> pictures(end - begin);  // Absent for a view that is passed over.
  const auto view_and_picture = [&](int64_t i) {
    Image image = view(i);
    if (!image.rgb.empty()) pictures[i - begin] = thumbnails ? thumbnail_jpeg(image) : "";
    return image;
  };
  std::vector<std::string> features;
  std::future<void> on_gpu;
  const int64_t batch = usual_batch();
  for (int64_t next = begin; next < end; next += batch) {
    const Tensor images = trunk_input(next, std::min(next + batch, end), size_, view_and_picture);
    if (on_gpu.valid()) on_gpu.get();
    if (on_batch) on_batch(next - begin);
    if (!images.defined()) continue;
    const auto run = [&, images] { append_records(network(images), features); };
    if (backend_ == &cpu()) {
      run();
    } else {  // A GPU works on this batch while the host decodes the next.
      on_gpu = std::async(std::launch::async, run);
    }
  }
  if (on_gpu.valid()) on_gpu.get();
  std::vector<std::string> records;
  records.reserve(pictures.size());
  for (auto next = features.begin(); const std::optional<std::string>& picture : pictures) {
    records.push_back(picture ? std::move(*next++) + *picture : "");
  }
  return records;
}

void FrozenTrunk::append_records(std::vector<Tensor> outputs, std::vector<std::string>& records) const {
  if (request_.map_stage > 0) std::ranges::rotate(outputs, outputs.begin() + 1);  // A record ends with the map.
  for (Tensor& output : outputs) output = output.to(cpu());
  std::vector<Half> row(shape_.width());
  for (int64_t image = 0; image < outputs.front().size(0); ++image) {
    Half* place = row.data();
    for (const Tensor& output : outputs) {
      const size_t width = output.count() / output.size(0);
      to_half({output.data() + image * width, width}, place);
      place += width;
    }
    require(std::ranges::all_of(row, is_finite), "--weights: they give features that are too large or not numbers");
    records.emplace_back(bytes_of(row));
  }
}

std::vector<Half> FrozenTrunk::halves(std::string_view record) const {
  std::vector<Half> row(shape_.width());
  require(record.size() >= bytes_of(row).size(), "a record of features is too short");
  std::memcpy(row.data(), record.data(), bytes_of(row).size());
  return row;
}

FeatureSet::View FrozenTrunk::halves(const std::vector<std::string>& records) const {
  FeatureSet::View view;
  for (const std::string& record : records) {
    if (!record.empty()) view.push_back(halves(record));
  }
  return view;
}

}  // namespace dren
