// A GPU, driver or compiler that nobody has tried may get a kernel wrong. Before any work is trusted to one, each
// primitive runs there and on the CPU, on the same small random arrays.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/device.h>
#include <dren/engine/plan.h>

#include <array>
#include <cmath>

namespace dren::cuda {
namespace {

/// Hands out arrays on one back end, with the same values on any, and remembers those that hold results.
class Trial {
 public:
  explicit Trial(Backend& backend) : backend(backend) {}

  const float* in(int64_t count, float low = -1, float high = 1) {
    return inputs_.emplace_back(Tensor::uniform({count}, low, high, random_, backend)).data();
  }

  /// It starts positive, so it can also be a state that a primitive updates.
  float* out(int64_t count) { return outputs_.emplace_back(Tensor::uniform({count}, 1, 2, random_, backend)).data(); }

  int32_t* indices(int64_t count) {
    return inputs_.emplace_back(Tensor::empty({count}, backend, Element::index)).index_data();
  }

  /// The largest relative L2 distance between a result here and its twin.
  double distance_from(const Trial& expected) const {
    double worst = 0;
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const std::vector<float> mine = outputs_[k].values();
      const std::vector<float> theirs = expected.outputs_[k].values();
      double error = 0;
      double size = 0;
      for (size_t i = 0; i < mine.size(); ++i) {
        error += std::pow(mine[i] - theirs[i], 2);
        size += std::pow(theirs[i], 2);
      }
      worst = std::isnan(error) ? INFINITY : std::max(worst, std::sqrt(error / size));
    }
    return worst;
  }

  Backend& backend;

 private:
  Random random_{0};
  std::vector<Tensor> inputs_, outputs_;
};

constexpr int64_t rows = 37, columns = 12, cells = rows * columns;

void arithmetic(Trial& t) {
  const Map::Operand a{.data = t.in(cells), .strides = {0, 0, 0, 1}};
  const Map::Operand b{.data = t.in(cells), .strides = {0, 0, 0, 1}};
  float* out = t.out(cells);
  const auto step = t.backend.replayable([&] {
    t.backend.map({Formula::multiply_add, {1, 1, 1, cells}, {a, b, {out, 0, {0, 0, 0, 1}}}, out, {0, 0, 0, 1}});
  });
  for (int call = 0; call < 3; ++call) step();
  const float* draw = t.in(1, 3, 3);
  t.backend.uniform_noise(cells, 1, draw, t.out(cells));
}

void reductions(Trial& t) {
  const float* x = t.in(cells);
  t.backend.reduce(Reduction::sum, {1, rows, columns}, x, t.out(columns));
  t.backend.reduce(Reduction::max, {rows, columns, 1}, x, t.out(rows));
  t.backend.cumulative_sum({rows, columns, 1}, true, x, t.out(cells));
}

void indexing(Trial& t) {
  const float* x = t.in(cells);
  int32_t* indices = t.indices(rows * 3);
  float* picked = t.out(rows * 3);
  t.backend.top_k(Extreme::largest, rows, columns, 3, x, indices);
  t.backend.gather({rows, columns, 1}, 3, indices, x, picked);
  t.backend.gather_gradient({rows, columns, 1}, 3, indices, picked, t.out(cells));
}

void matrix_products(Trial& t) {
  const float* a = t.in(cells);
  const float* b = t.in(columns * 5);
  t.backend.matmul({rows, 5, columns}, a, b, t.out(rows * 5));
  t.backend.matmul({.rows = 9, .columns = 5, .depth = 6, .batch = 2, .a_stride = columns, .bias = t.in(5)}, a, b,
                   t.out(90));
  t.backend.squared_distances({rows, 5, columns}, a, b, t.out(rows * 5));
}

void convolutions(Trial& t) {
  for (const ConvolutionShape& shape :
       {ConvolutionShape{1, 9, 7, 3, 8, {3, 2, 1}}, ConvolutionShape{1, 7, 6, 16, 68, {3, 1, 1}}}) {
    const int64_t inputs = shape.height * shape.width * shape.channels;
    const int64_t weights = shape.patch_size() * shape.out_channels;
    const float* x = t.in(inputs);
    const float* w = t.in(weights);
    const float* bias = t.in(shape.out_channels);
    float* y = t.out(shape.out_pixels() * shape.out_channels);
    t.backend.convolve(shape, x, w, bias, y);
    t.backend.convolve_input_gradient(shape, y, w, t.out(inputs));
    t.backend.convolve_weight_gradient(shape, x, y, t.out(weights));
  }
}

void pooling(Trial& t) {
  const ConvolutionShape shape{1, rows, 3, 4, 4, {3, 2, 1}};
  for (const Pooling kind : {Pooling::max, Pooling::average}) {
    const float* x = t.in(cells);
    float* y = t.out(shape.out_pixels() * shape.channels);
    t.backend.pool(kind, shape, x, y);
    t.backend.pool_gradient(kind, shape, kind == Pooling::max ? x : nullptr, y, t.out(cells));
  }
}

void batch_norm(Trial& t) {
  const float* x = t.in(cells);
  float* mean = t.out(columns);
  float* variance = t.out(columns);
  float* y = t.out(cells);
  const Normalisation norm{rows, columns, mean, variance, t.in(columns), t.in(columns), 1e-5F, true, true};
  t.backend.moments(rows, columns, x, mean, variance);
  t.backend.normalise(norm, x, t.in(cells), y);
  const float* dy = t.in(cells);
  t.backend.normalise_gradient(norm, x, y, dy, {t.out(cells), t.out(columns), t.out(columns), t.out(cells)});
}

void rows_normalised(Trial& t) {
  const LayerNormalisation norm{columns, rows, t.in(rows), t.in(rows), 1e-5F};
  const float* x = t.in(cells);
  float* y = t.out(cells);
  t.backend.layer_norm(norm, x, y);
  t.backend.layer_norm_gradient(norm, x, t.in(cells), {t.out(cells), t.out(rows), t.out(rows)});
  float* weights = t.out(cells);
  t.backend.softmax({columns, rows, 2}, y, weights);
  t.backend.softmax_gradient({columns, rows, 2}, weights, x, t.out(cells));
}

void histograms(Trial& t) {
  const SoftBins bins{rows, 3, 4, t.in(columns), t.in(columns)};
  const float* x = t.in(rows * 3);
  const float* dy = t.in(cells);
  t.backend.soft_bins(bins, x, t.out(cells));
  t.backend.soft_bins_gradient(bins, x, dy, {t.out(rows * 3), t.out(columns), t.out(columns)});
}

void affinities(Trial& t) {
  const float* z = t.in(rows * 2);
  float* p = t.out(rows * rows);
  t.backend.perplexity_search(rows, 10, t.in(rows * rows, 0, 1), p);
  t.backend.student_t_kl_gradient({rows, 2}, p, z, t.out(rows * 2));
}

void adam(Trial& t) {
  t.backend.adam({.count = cells,
                  .weight_decay = 0.1F,
                  .rate = t.in(1, 0.5F, 1),
                  .step = t.in(1, 3, 3),
                  .gradient = t.in(cells),
                  .weights = t.out(cells),
                  .mean = t.out(cells),
                  .mean_square = t.out(cells)});
}

void plans(Trial& t) {
  constexpr int64_t side = 11, channels = 24;
  Random random({0});
  const Tensor halves = Tensor::full({channels}, 0.5F);
  const auto convolution = [&](int64_t from, int64_t to, Activation activation) {
    const Tensor scale = Tensor::full({to}, 0.5F);
    return frozen::Convolution{{3, 1, 1}, Tensor::normal({3, 3, from, to}, 0.1F, random), scale, scale, activation};
  };
  FrozenNetwork network{side, side, 3};
  int x = network.add(frozen::MaxPool{{3, 2, 1}}, network.add(convolution(3, channels, Activation::relu), 0));
  const int map = network.add(convolution(channels, channels, Activation::relu), x, x);
  x = network.add(frozen::Slice{-1, 1, 37, Tensor::normal({37, channels}, 1, random)}, map);
  x = network.add(convolution(channels, 3 * channels, Activation::gelu),
                  network.add(frozen::LayerNorm{halves, halves, 1e-6F}, x));
  network.outputs = {map, network.add(frozen::GlobalAverage{}, map), network.add(frozen::Attention{1}, x)};
  for (const Precision precision : {Precision::fast, Precision::exact}) {
    const std::array outputs = {t.out(network.values()[map].count()), t.out(channels),
                                t.out(network.values().back().count())};
    t.backend.prepare(network, precision)->run(t.in(side * side * 3), 1, outputs);
  }
}

struct Family {
  const char* name;
  void (*run)(Trial&);
  double tolerance = 1e-4;
};

/// fp16 and TF32 round each operand by up to 2^-11.
constexpr double reduced_precision = 5e-3;

constexpr Family families[] = {{"replayed arithmetic", arithmetic},
                               {"reductions", reductions},
                               {"indexing", indexing},
                               {"matrix products", matrix_products},
                               {"convolution", convolutions, reduced_precision},
                               {"pooling", pooling},
                               {"batch norm", batch_norm},
                               {"layer norm and softmax", rows_normalised},
                               {"histograms", histograms},
                               {"affinities", affinities},
                               {"Adam", adam},
                               {"frozen networks", plans, reduced_precision}};

}  // namespace

void self_check(Backend& backend, bool only_plans) {
  for (const Family& family : families) {
    if (only_plans && family.run != plans) continue;
    Trial expected(cpu());
    Trial actual(backend);
    family.run(expected);
    family.run(actual);
    const double distance = actual.distance_from(expected);
    if (distance <= family.tolerance) continue;
    throw GpuError(text(backend.name(), " failed its self-check: its results for ", family.name,
                        " differ from the CPU's by ", 100 * distance, "%"));
  }
}

}  // namespace dren::cuda
