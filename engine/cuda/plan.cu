// A frozen network: each step is one kernel, on values whose channels are padded to whole chunks.

#include <dren/engine/cuda/convolution.h>
#include <dren/engine/cuda/pooling.h>
#include <dren/engine/cuda/reduce.cuh>
#include <dren/engine/error.h>
#include <dren/engine/plan_values.h>

#include <optional>
#include <vector>

namespace dren::cuda {
namespace {

/// From padded channels to plain floats. A thread for each chunk.
template <class T>
__global__ void widen(const T* padded, int64_t pixels, int channels, float* plain) {
  constexpr int width = chunk_width<T>;
  const int pixel_chunks = (channels + width - 1) / width;
  const int64_t pixel = thread_number() / pixel_chunks;
  if (pixel >= pixels) return;
  const int first = static_cast<int>(thread_number() % pixel_chunks) * width;
  const auto values = load<width>(padded + thread_number() * width);
#pragma unroll
  for (int i = 0; i < width; ++i) {
    if (first + i < channels) plain[pixel * channels + first + i] = values[i];
  }
}

std::vector<float> scaled_weights(const PlanStep& step) {
  std::vector<float> weights = step.weights.values();
  for (size_t row = 0; row < weights.size(); row += step.scale.size()) {
    for (size_t channel = 0; channel < step.scale.size(); ++channel) weights[row + channel] *= step.scale[channel];
  }
  return weights;
}

/// None may overflow, and the largest must be far above the subnormal halves, which have fewer digits.
bool suit_halves(const std::vector<float>& weights) {
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  return largest <= largest_half && (largest == 0 || largest >= 0x1p-12F);
}

template <class T>
Buffer<T> uploaded(Backend& backend, const std::vector<T>& values) {
  Buffer<T> buffer(values.size());
  backend.upload(values.data(), buffer.data(), values.size() * sizeof(T));
  return buffer;
}

/// The network with its weights and values stored as T.
template <class T>
class Layers {
 public:
  Layers(CudaBackend& backend, const FrozenNetwork& network)
      : backend_(backend), values_(values_of(network)), outputs_(network.outputs) {
    const std::vector<ConvolutionShape> shapes = network.shapes();
    for (size_t i = 0; i < shapes.size(); ++i) {
      const PlanStep& step = network.steps[i];
      steps_.push_back({step.kind, step.input, step.residual, step.relu, shapes[i]});
      if (step.kind == PlanStep::Kind::convolution) steps_.back().filter = pack(step, shapes[i]);
    }
  }

  /// False if a layer's weights are too large or too small for T.
  bool holds_weights() const { return holds_weights_; }

  /// Runs images first ... first + count - 1 of a batch. `overflowed` has a flag for each of those.
  void run(const float* batch, std::span<float* const> outputs, int64_t first, int64_t count,
           int32_t* overflowed) const {
    Pass pass{count, overflowed, std::vector<Arrays>(values_.size())};
    pass.arrays[0].plain = batch + first * values_[0].count();
    for (int step = 0; step < std::ssize(steps_); ++step) {
      const int made = step + 1;
      compute(pass, steps_[step], pass.arrays[made]);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs_[i] == made) deliver(pass, made, outputs[i] + first * values_[made].count());
      }
      // What is released here, the pool hands to the next step.
      for (int value = 0; value <= made; ++value) {
        if (values_[value].last_use == step) pass.arrays[value] = {};
      }
    }
  }

 private:
  struct Step {
    PlanStep::Kind kind;
    int input, residual;
    bool relu;
    ConvolutionShape shape;
    Filter<T> filter;
  };

  /// The input and the averages are plain floats, and are padded only if a step needs that. The rest are only padded.
  struct Arrays {
    const float* plain = nullptr;
    const T* padded = nullptr;
    Buffer<float> plain_memory;
    Buffer<T> padded_memory;
  };

  struct Pass {
    int64_t batch;
    int32_t* overflowed;
    std::vector<Arrays> arrays;  ///< For each value.
  };

  Filter<T> pack(const PlanStep& step, const ConvolutionShape& shape) {
    const std::vector<float> weights = scaled_weights(step);
    if constexpr (std::is_same_v<T, Half>) holds_weights_ = holds_weights_ && suit_halves(weights);
    const bool unfolded = step.input == 0 && unfolds<T>(shape.channels);
    return {WeightView::of(shape, uploaded(backend_, weights).data(), unfolded), uploaded(backend_, step.bias).data(),
            false};
  }

  const T* padded(Pass& pass, int index) const {
    Arrays& arrays = pass.arrays[index];
    if (arrays.padded == nullptr) {
      const PlanValue& value = values_[index];
      Input<T> input(pixels_of(pass.batch, value.height, value.width, value.channels), arrays.plain, pass.overflowed);
      arrays.padded = input.patches.images;
      arrays.padded_memory = std::move(input.copy);
    }
    return arrays.padded;
  }

  void compute(Pass& pass, const Step& step, Arrays& result) const {
    ConvolutionShape shape = step.shape;
    shape.batch = pass.batch;
    if (step.kind == PlanStep::Kind::global_average) return average(shape, padded(pass, step.input), result);
    result.padded_memory = Buffer<T>(shape.out_pixels() * padded_channels<T>(shape.out_channels));
    result.padded = result.padded_memory.data();
    if (step.kind == PlanStep::Kind::convolution) return convolve(pass, step, shape, result.padded_memory.data());
    shape.channels = padded_channels<T>(shape.channels);
    pool_images(Pooling::max, shape, padded(pass, step.input), result.padded_memory.data());
  }

  void convolve(Pass& pass, const Step& step, const ConvolutionShape& shape, T* result) const {
    auto output = Output<T>::dense(result, shape.out_height(), shape.out_width(), step.filter.outputs);
    output.residual = step.residual != PlanStep::none ? padded(pass, step.residual) : nullptr;
    output.relu = step.relu;
    output.overflowed = pass.overflowed;
    const Options options{.tf32 = false, .tile = backend_.options().tile};
    if (step.input == 0) {
      return multiply(Input<T>(shape, pass.arrays[0].plain, pass.overflowed).patches, step.filter, output, options);
    }
    const Patches<T> patches{padded(pass, step.input), shape.batch, ConvolutionAxis::of(shape.window, shape.height),
                             ConvolutionAxis::of(shape.window, shape.width), padded_channels<T>(shape.channels)};
    multiply(patches, step.filter, output, options);
  }

  void average(const ConvolutionShape& shape, const T* maps, Arrays& result) const {
    const int64_t pixels = shape.height * shape.width;
    const int64_t channels = padded_channels<T>(shape.channels);
    const Buffer<float> sums(shape.batch * channels);
    reduce_terms(ArrayTerm<T, chunk_width<T>>{maps}, {shape.batch, pixels, channels / chunk_width<T>}, sums.data());
    result.plain_memory = Buffer<float>(shape.batch * shape.channels);
    result.plain = result.plain_memory.data();
    backend_.map(
        {.formula = Formula::divide,
         .extents = {1, 1, shape.batch, shape.channels},
         .operands = {{.data = sums.data(), .strides = {0, 0, channels, 1}}, {.constant = static_cast<float>(pixels)}},
         .out = result.plain_memory.data(),
         .out_strides = {0, 0, shape.channels, 1}});
  }

  void deliver(const Pass& pass, int index, float* destination) const {
    const Arrays& arrays = pass.arrays[index];
    const PlanValue& value = values_[index];
    if (arrays.plain != nullptr) {
      return backend_.map({.extents = {1, 1, 1, pass.batch * value.count()},
                           .operands = {{.data = arrays.plain, .strides = {0, 0, 0, 1}}},
                           .out = destination,
                           .out_strides = {0, 0, 0, 1}});
    }
    const int64_t pixels = pass.batch * value.height * value.width;
    launch(widen<T>, threads_for(pixels * ceil_div(value.channels, chunk_width<T>)), arrays.padded, pixels,
           value.channels, destination);
  }

  CudaBackend& backend_;
  std::vector<PlanValue> values_;
  std::vector<int> outputs_;
  std::vector<Step> steps_;
  bool holds_weights_ = true;
};

class CudaPlan : public Plan {
 public:
  CudaPlan(CudaBackend& backend, const FrozenNetwork& network, Precision precision)
      : backend_(backend), exact_(backend, network) {
    if (precision == Precision::fast && !fast_.emplace(backend, network).holds_weights()) fast_.reset();
  }

  /// An image's result does not depend on its batch, so a batch that does not fit is simply run in parts.
  void run(const float* images, int64_t batch, std::span<float* const> outputs) const override {
    int64_t part = batch;
    for (int64_t first = 0; first < batch;) {
      try {
        const int64_t count = std::min(part, batch - first);
        run_part(images, outputs, first, count);
        first += count;
      } catch (const OutOfMemory&) {
        if (part == 1) throw;
        part = ceil_div(part, 2);
      }
    }
  }

 private:
  /// An image that overflows fp16 anywhere is done again in floats. Only that image, lest it change its neighbours.
  void run_part(const float* images, std::span<float* const> outputs, int64_t first, int64_t count) const {
    if (!fast_) return exact_.run(images, outputs, first, count, nullptr);
    std::vector<int32_t> overflowed(count);
    const Buffer<int32_t> flags = uploaded(backend_, overflowed);
    fast_->run(images, outputs, first, count, flags.data());
    backend_.download(flags.data(), overflowed.data(), count * sizeof(int32_t));
    for (int64_t image = 0; image < count; ++image) {
      if (overflowed[image] != 0) exact_.run(images, outputs, first + image, 1, nullptr);
    }
  }

  CudaBackend& backend_;
  Layers<float> exact_;
  std::optional<Layers<Half>> fast_;
};

}  // namespace

std::unique_ptr<Plan> CudaBackend::prepare(const FrozenNetwork& network, Precision precision) {
  return std::make_unique<CudaPlan>(*this, network, precision);
}

}  // namespace dren::cuda
