// A frozen network runs depth first. Early steps have large maps and small weights, so they take one image at a time
// and its maps stay in the cache. Late steps have small maps and large weights, so they wait for several images to
// share each pass over the weights. Steps that want the same number of images form a stage, and a stage runs the one
// before it on each part of its images.

#include <dren/engine/cpu/attention.h>
#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/packed.h>
#include <dren/engine/plan.h>

#include <bit>

namespace dren::host {
namespace {

/// A step that is ready to run on any number of images. `residual` may be null, or may be `y`.
using PreparedStep = std::function<void(int64_t images, const float* x, const float* residual, float* y)>;

/// Prepares any operation that makes `out` from `in`.
struct Preparer {
  const Kernels& kernels;
  Precision precision;
  PlanValue in, out;

  ConvolutionShape shape_of(const Window& window, int64_t images = 1) const {
    return {images, in.height, in.width, in.channels, out.channels, window};
  }

  PreparedStep operator()(const frozen::Convolution& step) const {
    const std::shared_ptr packed =
        pack_convolution(kernels, shape_of(step.window), step.weights.data(), step.scale.data(), precision);
    return [*this, packed, bias = step.bias.values(), activation = step.activation](int64_t images, const float* x,
                                                                                    const float* residual, float* y) {
      packed->run(x, images, y, {.bias = bias.data(), .addend = residual, .relu = activation == Activation::relu});
      if (activation != Activation::gelu) return;
      parallel_chunks(images * out.count(), items_in_task(1), [&](int64_t begin, int64_t end) {
        kernels.formula(Formula::gelu, end - begin, y + begin, y + begin, y + begin, y + begin);
      });
    };
  }

  PreparedStep operator()(const frozen::MaxPool& step) const {
    return [*this, step](int64_t images, const float* x, const float*, float* y) {
      CpuBackend(kernels).pool(Pooling::max, shape_of(step.window, images), x, y);
    };
  }

  PreparedStep operator()(const frozen::GlobalAverage& /*step*/) const {
    return [*this](int64_t images, const float* x, const float*, float* y) {
      CpuBackend(kernels).reduce(Reduction::sum, {images, in.pixels(), in.channels}, x, y);
      for (int64_t i = 0; i < images * in.channels; ++i) y[i] /= static_cast<float>(in.pixels());
    };
  }

  PreparedStep operator()(const frozen::LayerNorm& step) const {
    return [*this, scale = step.scale.values(), shift = step.shift.values(), epsilon = step.epsilon](
               int64_t images, const float* x, const float*, float* y) {
      CpuBackend(kernels).layer_norm({images * in.pixels(), in.channels, scale.data(), shift.data(), epsilon}, x, y);
    };
  }

  PreparedStep operator()(const frozen::Attention& step) const {
    return [*this, step](int64_t images, const float* x, const float*, float* y) {
      attend(kernels, product_term(kernels, precision), {images, in.pixels(), step.heads, out.channels / step.heads}, x,
             y);
    };
  }

  PreparedStep operator()(const frozen::Slice& step) const {
    const std::vector<float> addend = step.addend.defined() ? step.addend.values() : std::vector<float>();
    return [*this, addend, offset = step.first * in.channels](int64_t images, const float* x, const float*, float* y) {
      const int64_t begin = std::clamp<int64_t>(-offset, 0, out.count());
      const int64_t end = std::clamp(in.count() - offset, begin, out.count());
      for (int64_t image = 0; image < images; ++image, x += in.count(), y += out.count()) {
        std::fill(y, y + begin, 0.0F);
        if (begin < end) std::copy(x + (begin + offset), x + (end + offset), y + begin);
        std::fill(y + end, y + out.count(), 0.0F);
        std::transform(addend.begin(), addend.end(), y, y, std::plus());
      }
    };
  }
};

/// Enough images for a step's weights to be used on several hundred pixels.
int64_t images_wanted(const PlanStep& step, const PlanValue& result) {
  if (!std::holds_alternative<frozen::Convolution>(step.operation)) return 1;
  const auto images = static_cast<uint64_t>(ceil_div(500, result.pixels()));
  return std::min<int64_t>(32, static_cast<int64_t>(std::bit_ceil(images)));
}

class CpuPlan final : public Plan {
 public:
  CpuPlan(const Kernels& kernels, const FrozenNetwork& network, Precision precision)
      : outputs_(network.outputs), values_(network.values()) {
    for (int i = 0; i < std::ssize(network.steps); ++i) {
      const PlanStep& step = network.steps[i];
      const int64_t images = images_wanted(step, values_[i + 1]);
      if (stages_.empty() || images > stages_.back().images) stages_.push_back({i, i, images});
      stages_.back().end = i + 1;
      const Preparer preparer = {kernels, precision, values_[step.input], values_[i + 1]};
      steps_.push_back({std::visit(preparer, step.operation), step.input, step.residual});
    }
  }

  void run(const float* images, int64_t batch, std::span<float* const> outputs) const override {
    Arrays arrays(values_.size());
    arrays[0] = const_cast<float*>(images);  // No step writes to a caller's array that it did not make.
    for (size_t i = 0; i < outputs.size(); ++i) arrays[outputs_[i]] = outputs[i];
    run_in_parts(std::ssize(stages_) - 1, arrays, batch);
  }

 private:
  static constexpr int none = PlanStep::none;

  struct Step {
    PreparedStep run;
    int input, residual;
  };

  struct Stage {
    int begin, end;
    int64_t images;
  };

  /// Where each value is, for the first of some images; null if it has no place yet.
  using Arrays = std::vector<float*>;

  /// Threads take a part each for as long as that keeps most of them busy. What is left is one last part, which is run
  /// from this thread, so that its steps can share themselves among all the threads.
  void run_in_parts(int64_t stage, const Arrays& arrays, int64_t images) const {
    if (stage < 0) return;
    const auto run_part = [&](Range range) {
      Arrays part = arrays;
      for (size_t v = 0; v < part.size(); ++v) {
        if (part[v] != nullptr) part[v] += range.begin * values_[v].count();
      }
      run_stage(stage, part, range.size());
    };
    const int64_t parts = ceil_div(images, stages_[stage].images);
    const int64_t spare = parts % thread_count();
    const int64_t separate = 2 * spare > thread_count() ? parts : parts - spare;
    parallel_for(separate, [&](int64_t number) { run_part(part_of(images, parts, number)); });
    if (separate < parts) run_part({part_of(images, parts, separate).begin, images});
  }

  void run_stage(int64_t number, Arrays& arrays, int64_t images) const {
    const Stage& stage = stages_[number];
    std::vector<Buffer<float>> owned(values_.size());
    const auto give_place = [&](size_t v) {
      if (arrays[v] != nullptr) return;
      owned[v] = make_buffer(images * values_[v].count());
      arrays[v] = owned[v].get();
    };
    for (int v = 0; v <= stage.begin; ++v) {
      if (values_[v].last_use >= stage.begin) give_place(v);
    }
    run_in_parts(number - 1, arrays, images);

    for (int i = stage.begin; i < stage.end; ++i) {
      const Step& step = steps_[i];
      const int result = i + 1;
      // A residual that is needed no more is added to where it lies, which halves the memory that the step touches.
      if (step.residual != none && step.residual != step.input && values_[step.residual].last_use == i &&
          owned[step.residual] && arrays[result] == nullptr) {
        owned[result] = std::move(owned[step.residual]);
        arrays[result] = owned[result].get();
      }
      give_place(result);
      step.run(images, arrays[step.input], step.residual != none ? arrays[step.residual] : nullptr, arrays[result]);
      for (const int used : {step.input, step.residual}) {
        if (used != none && values_[used].last_use == i) owned[used].reset();
      }
    }
  }

  std::vector<int> outputs_;
  std::vector<PlanValue> values_;
  std::vector<Step> steps_;
  std::vector<Stage> stages_;
};

}  // namespace

std::unique_ptr<Plan> CpuBackend::prepare(const FrozenNetwork& network, Precision precision) {
  return std::make_unique<CpuPlan>(kernels_, network, precision);
}

}  // namespace dren::host
