// A frozen network: each step is one kernel, on values whose channels are padded to whole chunks.

#include <dren/engine/cuda/attention.h>
#include <dren/engine/cuda/convolution.h>
#include <dren/engine/cuda/pooling.h>
#include <dren/engine/cuda/reduce.cuh>
#include <dren/engine/error.h>
#include <dren/engine/plan.h>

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

/// A warp for each pixel. The scale and shift are padded with zeros.
template <class T>
__global__ void normalise_pixels(const T* x, int64_t batch, PlanValue value, const float* scale, const float* shift,
                                 float epsilon, T* y, int32_t* overflowed) {
  constexpr int width = chunk_width<T>;
  const int64_t pixels = value.height * value.width;
  if (warp_number() >= batch * pixels) return;
  const int channels = static_cast<int>(value.channels);
  const int64_t start = warp_number() * padded_channels<T>(channels);
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for (int first = lane_number() * width; first < channels; first += warp_size * width) {
      const auto values = load<width>(x + start + first);
#pragma unroll
      for (int i = 0; i < width; ++i) sum += first + i < channels ? term(values[i]) : 0;
    }
    return warp_sum(sum) / static_cast<float>(channels);
  };
  const float mean = mean_of([](float number) { return number; });
  const float inverse = rsqrtf(mean_of([=](float number) { return (number - mean) * (number - mean); }) + epsilon);
  for (int first = lane_number() * width; first < channels; first += warp_size * width) {
    auto values = load<width>(x + start + first);
#pragma unroll
    for (int i = 0; i < width; ++i) values[i] = (values[i] - mean) * inverse * scale[first + i] + shift[first + i];
    store(y + start + first, values);
    if (overflows<T>(values)) overflowed[warp_number() / pixels] = 1;
  }
}

/// A thread for each chunk of the result. The sizes and the offset count an image's padded numbers.
template <class T>
__global__ void slice_pixels(const T* x, int64_t batch, int64_t in_size, int64_t offset, int64_t out_size,
                             const float* addend, T* y, int32_t* overflowed) {
  constexpr int width = chunk_width<T>;
  const int64_t image = thread_number() * width / out_size;
  if (image >= batch) return;
  const int64_t at = thread_number() * width % out_size;
  const bool inside = at + offset >= 0 && at + offset < in_size;
  auto values = inside ? load<width>(x + (image * in_size + at + offset)) : Floats<width>{};
#pragma unroll
  for (int i = 0; i < width; ++i) values[i] += addend != nullptr ? addend[at + i] : 0;
  store(y + thread_number() * width, values);
  if (overflows<T>(values)) overflowed[image] = 1;
}

std::vector<float> scaled_weights(const frozen::Convolution& step) {
  std::vector<float> weights = step.weights.values();
  const std::vector<float> scale = step.scale.values();
  for (size_t row = 0; row < weights.size(); row += scale.size()) {
    for (size_t channel = 0; channel < scale.size(); ++channel) weights[row + channel] *= scale[channel];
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
      : backend_(backend), values_(network.values()), outputs_(network.outputs) {
    for (const PlanStep& step : network.steps) {
      const Wiring wiring = {step.input, step.residual, static_cast<int>(steps_.size()) + 1};
      steps_.push_back(std::visit([&](const auto& operation) { return prepare(operation, wiring); }, step.operation));
    }
  }
  Layers(const Layers&) = delete;  // The steps point to it.

  /// False if a layer's weights are too large or too small for T.
  bool holds_weights() const { return holds_weights_; }

  /// Runs images first ... first + count - 1 of a batch. `overflowed` has a flag for each of those.
  void run(const float* batch, std::span<float* const> outputs, int64_t first, int64_t count,
           int32_t* overflowed) const {
    Pass pass{count, overflowed, std::vector<Arrays>(values_.size())};
    pass.arrays[0].plain = batch + first * values_[0].count();
    for (int step = 0; step < std::ssize(steps_); ++step) {
      const int made = step + 1;
      steps_[step](pass);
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

  using Step = std::function<void(Pass&)>;

  /// The numbers of a step's values.
  struct Wiring {
    int input, residual, result;
  };

  ConvolutionShape shape_of(const Wiring& wiring, const Window& window, int64_t batch) const {
    const PlanValue& x = values_[wiring.input];
    return {batch, x.height, x.width, x.channels, values_[wiring.result].channels, window};
  }

  int64_t padded_count(int index) const {
    return values_[index].pixels() * padded_channels<T>(values_[index].channels);
  }

  /// Rows of `channels` floats on the GPU, padded with zeros as the values are.
  std::shared_ptr<Buffer<float>> padded_rows(const Tensor& rows, int64_t channels) const {
    const int64_t stride = padded_channels<T>(channels);
    std::vector<float> floats(rows.count() / channels * stride);
    for (int64_t i = 0; i < rows.count(); ++i) floats[i / channels * stride + i % channels] = rows.data()[i];
    return std::make_shared<Buffer<float>>(uploaded(backend_, floats));
  }

  T* allocate(Pass& pass, int index) const {
    Arrays& arrays = pass.arrays[index];
    arrays.padded_memory = Buffer<T>(pass.batch * padded_count(index));
    arrays.padded = arrays.padded_memory.data();
    return arrays.padded_memory.data();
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

  Step prepare(const frozen::Convolution& step, const Wiring& wiring) {
    const std::vector<float> weights = scaled_weights(step);
    if constexpr (std::is_same_v<T, Half>) holds_weights_ = holds_weights_ && suit_halves(weights);
    const bool unfolded = wiring.input == 0 && unfolds<T>(values_[0].channels);
    const auto filter = std::make_shared<Filter<T>>(
        WeightView::of(shape_of(wiring, step.window, 1), uploaded(backend_, weights).data(), unfolded),
        uploaded(backend_, step.bias.values()).data(), false);
    return [this, wiring, filter, window = step.window, activation = step.activation](Pass& pass) {
      const ConvolutionShape shape = shape_of(wiring, window, pass.batch);
      auto output =
          Output<T>::dense(allocate(pass, wiring.result), shape.out_height(), shape.out_width(), filter->outputs);
      output.residual = wiring.residual != PlanStep::none ? padded(pass, wiring.residual) : nullptr;
      output.activation = activation;
      output.overflowed = pass.overflowed;
      const Options options{.tf32 = false, .tile = backend_.options().tile};
      if (wiring.input == 0) {
        return multiply(Input<T>(shape, pass.arrays[0].plain, pass.overflowed).patches, *filter, output, options);
      }
      const Patches<T> patches{padded(pass, wiring.input), shape.batch, ConvolutionAxis::of(window, shape.height),
                               ConvolutionAxis::of(window, shape.width), padded_channels<T>(shape.channels)};
      multiply(patches, *filter, output, options);
    };
  }

  Step prepare(const frozen::MaxPool& step, const Wiring& wiring) const {
    return [this, wiring, step](Pass& pass) {
      ConvolutionShape shape = shape_of(wiring, step.window, pass.batch);
      shape.channels = padded_channels<T>(shape.channels);
      pool_images(Pooling::max, shape, padded(pass, wiring.input), allocate(pass, wiring.result));
    };
  }

  Step prepare(const frozen::GlobalAverage& /*step*/, const Wiring& wiring) const {
    return [this, wiring](Pass& pass) { average(wiring, pass); };
  }

  void average(const Wiring& wiring, Pass& pass) const {
    const PlanValue& x = values_[wiring.input];
    const int64_t channels = padded_channels<T>(x.channels);
    const Buffer<float> sums(pass.batch * channels);
    reduce_terms(ArrayTerm<T, chunk_width<T>>{padded(pass, wiring.input)},
                 {pass.batch, x.pixels(), channels / chunk_width<T>}, sums.data());
    Arrays& result = pass.arrays[wiring.result];
    result.plain_memory = Buffer<float>(pass.batch * x.channels);
    result.plain = result.plain_memory.data();
    backend_.map(Map{.formula = Formula::divide,
                     .extents = {1, 1, pass.batch, x.channels},
                     .operands = {{.data = sums.data(), .strides = {0, 0, channels, 1}},
                                  {.constant = static_cast<float>(x.pixels())}},
                     .out = result.plain_memory.data(),
                     .out_strides = {0, 0, x.channels, 1}});
  }

  Step prepare(const frozen::LayerNorm& step, const Wiring& wiring) const {
    const PlanValue x = values_[wiring.input];
    return [this, wiring, x, scale = padded_rows(step.scale, x.channels), shift = padded_rows(step.shift, x.channels),
            epsilon = step.epsilon](Pass& pass) {
      launch(normalise_pixels<T>, warps_for(pass.batch * x.pixels()), padded(pass, wiring.input), pass.batch, x,
             scale->data(), shift->data(), epsilon, allocate(pass, wiring.result), pass.overflowed);
    };
  }

  Step prepare(const frozen::Attention& step, const Wiring& wiring) const {
    const int tokens = static_cast<int>(values_[wiring.result].pixels());
    const int heads = static_cast<int>(step.heads);
    const int head_width = static_cast<int>(values_[wiring.result].channels / heads);
    require(head_width % 8 == 0 && head_width <= AttentionShape::widest_head,
            "plan: on a GPU a head's width must be a multiple of 8 up to 64, not ", head_width);
    return [this, wiring, tokens, heads, head_width](Pass& pass) {
      attend({pass.batch, tokens, heads, head_width}, padded(pass, wiring.input), allocate(pass, wiring.result));
    };
  }

  Step prepare(const frozen::Slice& step, const Wiring& wiring) const {
    const int64_t channels = values_[wiring.input].channels;
    return [this, wiring, offset = step.first * padded_channels<T>(channels),
            addend = step.addend.defined() ? padded_rows(step.addend, channels) : nullptr](Pass& pass) {
      const int64_t size = padded_count(wiring.result);
      launch(slice_pixels<T>, threads_for(pass.batch * size / chunk_width<T>), padded(pass, wiring.input), pass.batch,
             padded_count(wiring.input), offset, size, addend ? addend->data() : nullptr, allocate(pass, wiring.result),
             pass.overflowed);
    };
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
    if (precision == Precision::exact || !gpu().tensor_cores) return;
    if (!fast_.emplace(backend, network).holds_weights()) fast_.reset();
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
