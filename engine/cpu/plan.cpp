// A frozen network runs depth first. Early steps have large maps and small weights, so they take one image at a time
// and its maps stay in the cache. Late steps have small maps and large weights, so they wait for several images to
// share each pass over the weights. Steps that want the same number of images form a stage, and a stage runs the one
// before it on each part of its images.

#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/memory.h>
#include <dren/engine/cpu/tasks.h>
#include <dren/engine/plan_values.h>

#include <bit>

namespace dren::host {
namespace {

/// Enough images for a step's weights to be used on several hundred pixels.
int64_t images_wanted(const ConvolutionShape& shape) {
  const auto images = static_cast<uint64_t>(ceil_div(600, shape.out_height() * shape.out_width()));
  return std::min<int64_t>(32, static_cast<int64_t>(std::bit_ceil(images)));
}

class CpuPlan final : public Plan {
 public:
  CpuPlan(const Kernels& kernels, const FrozenNetwork& network, Precision precision)
      : backend_(kernels), outputs_(network.outputs), values_(values_of(network)) {
    const std::vector<ConvolutionShape> shapes = network.shapes();
    for (int i = 0; i < std::ssize(shapes); ++i) {
      const PlanStep& step = network.steps[i];
      ConvolutionShape shape = shapes[i];
      if (stages_.empty() || images_wanted(shape) > stages_.back().images) {
        stages_.push_back({i, i, images_wanted(shape)});
      }
      stages_.back().end = i + 1;
      steps_.push_back({step.kind, shape, step.input, step.residual, step.relu, step.bias});
      if (step.kind == PlanStep::Kind::convolution) {
        steps_.back().convolution = pack_convolution(kernels, shape, step.weights.data(), step.scale.data(), precision);
      }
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
    PlanStep::Kind kind;
    ConvolutionShape shape;
    int input, residual;
    bool relu;
    std::vector<float> bias;
    std::unique_ptr<PackedConvolution> convolution;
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
      run_step(step, arrays, images, arrays[result]);
      for (const int used : {step.input, step.residual}) {
        if (used != none && values_[used].last_use == i) owned[used].reset();
      }
    }
  }

  void run_step(const Step& step, const Arrays& arrays, int64_t images, float* y) const {
    const float* const x = arrays[step.input];
    ConvolutionShape shape = step.shape;
    shape.batch = images;
    switch (step.kind) {
      case PlanStep::Kind::convolution: {
        const float* const residual = step.residual != none ? arrays[step.residual] : nullptr;
        return step.convolution->run(x, images, y, {.bias = step.bias.data(), .addend = residual, .relu = step.relu});
      }
      case PlanStep::Kind::max_pool: return backend_.pool(Pooling::max, shape, x, y);
      case PlanStep::Kind::global_average: {
        const int64_t pixels = shape.height * shape.width;
        backend_.reduce(Reduction::sum, {images, pixels, shape.channels}, x, y);
        for (int64_t i = 0; i < images * shape.channels; ++i) y[i] /= static_cast<float>(pixels);
      }
    }
  }

  mutable CpuBackend backend_;  ///< It has no state to change.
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
