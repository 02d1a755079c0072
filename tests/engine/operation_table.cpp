#include "engine/operation_table.h"

#include <dren/engine/ops.h>

#include <numeric>

namespace dren::testing {
namespace {

using naive::Index;
using naive::Number;
using naive::tabulate;
using Tensors = const std::vector<Tensor>&;
using Arrays = const std::vector<naive::Array>&;
using Table = std::vector<OperationCase>;

Random& generator() {
  static Random random({1});
  return random;
}

Tensor constant(const Shape& shape, float low = -1, float high = 1) {
  return Tensor::uniform(shape, low, high, generator());
}

Tensor parameter(const Shape& shape, float low = -1, float high = 1) {
  return constant(shape, low, high).as_parameter();
}

/// Values that are 0.1 apart and avoid 0, so that a small step changes no maximum and no sign.
Tensor distinct(const Shape& shape) {
  std::vector<float> values(shape.count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = 0.1F * (i - std::floor(values.size() / 2.0F)) + 0.05F;
  generator().shuffle(values);
  return Tensor::from(values, shape).as_parameter();
}

/// From -1 to `limit`, both of which are out of range.
Tensor indices(const Shape& shape, int64_t limit) {
  std::vector<int32_t> values(shape.count());
  for (int32_t& value : values) value = static_cast<int32_t>(generator().below(limit + 2)) - 1;
  return Tensor::from_indices(values, shape);
}

void add_unary(Table& table) {
  const auto add = [&](const char* name, const Tensor& x, Tensor (*operation)(const Tensor&), Number (*plain)(Number)) {
    table.push_back({name,
                     {x},
                     [=](Tensors t) { return operation(t[0]); },
                     [=](Arrays a) { return tabulate(a[0].shape, [&](const Index& i) { return plain(a[0][i]); }); }});
  };
  add("negate", parameter({37}), operator-, [](Number x) { return 0 - x; });
  add("exp", parameter({3, 37}, -4, 4), exp, naive::exp);
  add("log", parameter({3, 37}, 0.3F, 9), log, naive::log);
  add("sqrt", parameter({37}, 0.3F, 9), sqrt, [](Number x) { return pow(x, 0.5); });
  add("abs", distinct({37}), abs, [](Number x) { return max(x, 0 - x); });
  add("sigmoid", parameter({3, 37}, -6, 6), sigmoid, [](Number x) { return 1 / (1 + exp(0 - x)); });
  const auto plain_tanh = [](Number x) { return (exp(2 * x) - 1) / (exp(2 * x) + 1); };
  add("tanh", parameter({3, 37}, -3, 3), tanh, plain_tanh);
  add("tanh near 0", parameter({37}, -1e-4F, 1e-4F), tanh, plain_tanh);
  add("gelu", parameter({3, 37}, -5, 5), gelu, [](Number x) { return x * (1 + erf(x / std::sqrt(2))) / 2; });
  add("relu", distinct({37}), relu, [](Number x) { return max(0, x); });
  add(
      "at_least", distinct({37}), [](const Tensor& x) { return at_least(x, 0.5F); },
      [](Number x) { return max(0.5, x); });
  add(
      "pow", parameter({37}, 0.5F, 3), [](const Tensor& x) { return pow(x, -1.5F); },
      [](Number x) { return pow(x, -1.5); });
  add(
      "reciprocal", parameter({37}, 0.5F, 3), [](const Tensor& x) { return pow(x, -1); },
      [](Number x) { return 1 / x; });
  add(
      "constants", parameter({}), [](const Tensor& x) { return (2 - x) * 3 / 4 + 1; },
      [](Number x) { return (2 - x) * 3 / 4 + 1; });
  add("detach", parameter({5}), [](const Tensor& x) { return x * x.detach(); }, [](Number x) { return x * x.value; });
  table.back().smooth = false;
  add(
      "greater", constant({37}), [](const Tensor& x) { return greater(x, 0.25); },
      [](Number x) { return Number(x.value > 0.25 ? 1 : 0); });
  add(
      "equal", constant({37}), [](const Tensor& x) { return equal(relu(x), 0); },
      [](Number x) { return Number(x.value <= 0 ? 1 : 0); });
}

void add_binary(Table& table) {
  const std::vector<std::array<Shape, 3>> shapes = {{{{5, 7}, {5, 7}, {5, 7}}},
                                                    {{{4, 19}, {19}, {4, 19}}},
                                                    {{{6, 1}, {1, 17}, {6, 17}}},
                                                    {{{}, {3, 2}, {3, 2}}},
                                                    {{{2, 1, 3, 1, 2, 1}, {2, 1, 3, 1, 2}, {2, 2, 3, 3, 2, 2}}},
                                                    {{{301, 131}, {301, 1}, {301, 131}}}};
  const auto add = [&](const char* name, auto operation) {
    for (const auto& sizes : shapes) {
      table.push_back(
          {text(name, ' ', sizes[0], sizes[1]),
           {parameter(sizes[0]), parameter(sizes[1], 0.5F, 2)},
           [=](Tensors t) { return operation(t[0], t[1]); },
           [=](Arrays a) { return tabulate(sizes[2], [&](const Index& i) { return operation(a[0][i], a[1][i]); }); }});
    }
  };
  add("add", [](const auto& a, const auto& b) { return a + b; });
  add("subtract", [](const auto& a, const auto& b) { return a - b; });
  add("multiply", [](const auto& a, const auto& b) { return a * b; });
  add("divide", [](const auto& a, const auto& b) { return a / b; });
  table.push_back({"where",
                   {relu(constant({5, 19})), parameter({5, 1}), parameter({19})},
                   [](Tensors t) { return where(t[0], t[1], t[2]); },
                   [](Arrays a) {
                     return tabulate({5, 19}, [&](const Index& i) { return a[0][i].value != 0 ? a[1][i] : a[2][i]; });
                   }});
  table.push_back({"dropout",
                   {parameter({300})},
                   [](Tensors t) { return dropout(t[0], 0.25F, DeviceRandom(5, t[0].backend())); },
                   [](Arrays a) {
                     Random random({5, 0});
                     return tabulate({300},
                                     [&](const Index& i) { return random.uniform() < 0.25 ? 0 : a[0][i] / 0.75; });
                   }});
}

void add_reductions(Table& table) {
  const std::vector<std::pair<Shape, int>> axes = {{{3, 5, 19}, 0}, {{3, 5, 19}, 1},  {{3, 5, 19}, 2},
                                                   {{2, 9001}, 1},  {{2, 300, 3}, 1}, {{700, 2}, 1}};
  for (const auto& [shape, axis] : axes) {
    const auto along = [](const naive::Array& x, int axis, const Index& i, int64_t count) {
      return naive::sum(count, [&](int64_t k) { return x[naive::with(i, axis, k)]; });
    };
    const Shape reduced = shape.with(axis, 1);
    const std::string where = text(' ', shape, " axis ", axis);
    table.push_back({"sum" + where,
                     {parameter(shape)},
                     [axis = axis](Tensors t) { return sum(t[0], axis, ReducedAxis::keep); },
                     [=, axis = axis](Arrays a) {
                       return tabulate(reduced, [&](const Index& i) { return along(a[0], axis, i, a[0].shape[axis]); });
                     }});
    table.push_back({"max" + where,
                     {distinct(shape)},
                     [axis = axis](Tensors t) { return max(t[0], axis, ReducedAxis::keep); },
                     [=, axis = axis](Arrays a) {
                       return tabulate(reduced, [&](const Index& i) {
                         Number greatest = -INFINITY;
                         for (int64_t k = 0; k < a[0].shape[axis]; ++k) {
                           greatest = max(greatest, a[0][naive::with(i, axis, k)]);
                         }
                         return greatest;
                       });
                     }});
    if (shape[axis] > 300) continue;
    table.push_back({"cumulative_sum" + where,
                     {parameter(shape)},
                     [axis = axis](Tensors t) { return cumulative_sum(t[0], axis); },
                     [=, axis = axis](Arrays a) {
                       return tabulate(a[0].shape, [&](const Index& i) { return along(a[0], axis, i, i[axis] + 1); });
                     }});
  }
  table.push_back({"mean of all",
                   {parameter({7, 9}, 0, 1)},
                   [](Tensors t) { return mean(t[0]); },
                   [](Arrays a) {
                     return naive::Array{{}, {std::accumulate(a[0].values.begin(), a[0].values.end(), Number()) / 63}};
                   }});
  table.push_back({"global_average",
                   {parameter({2, 3, 2, 19})},
                   [](Tensors t) { return global_average(t[0]); },
                   [](Arrays a) {
                     return tabulate({2, 19}, [&](const Index& i) {
                       return naive::sum(6, [&](int64_t k) { return a[0][{i[0], k / 2, k % 2, i[1]}]; }) / 6;
                     });
                   }});
}

void add_softmax(Table& table) {
  const auto add = [&](const char* name, Tensor (*operation)(const Tensor&), int64_t columns,
                       Number (*plain)(Number x, Number total)) {
    table.push_back({name,
                     {parameter({5, 21}, -3, 3)},
                     [=](Tensors t) { return operation(t[0]); },
                     [=](Arrays a) {
                       return tabulate({5, columns}, [&](const Index& i) {
                         return plain(a[0][i], naive::sum(21, [&](int64_t k) { return exp(a[0][{i[0], k}]); }));
                       });
                     }});
  };
  add("softmax", softmax, 21, [](Number x, Number total) { return exp(x) / total; });
  add("log_softmax", log_softmax, 21, [](Number x, Number total) { return x - log(total); });
  add("log_sum_exp", log_sum_exp, 1, [](Number, Number total) { return log(total); });
}

void add_layout(Table& table) {
  const auto add = [&](const char* name, const std::vector<Tensor>& inputs, const TensorFunction& operation,
                       const Shape& shape, Number (*element)(Arrays, const Index&)) {
    table.push_back({name, inputs, operation,
                     [=](Arrays a) { return tabulate(shape, [&](const Index& i) { return element(a, i); }); }});
  };
  add(
      "reshape", {parameter({4, 6})}, [](Tensors t) { return reshape(t[0], {-1, 8}); }, {3, 8},
      [](Arrays a, const Index& i) { return a[0].values[i[0] * 8 + i[1]]; });
  add(
      "transpose", {parameter({37, 53})}, [](Tensors t) { return transpose(t[0]); }, {53, 37},
      [](Arrays a, const Index& i) { return a[0][{i[1], i[0]}]; });
  add(
      "permute", {parameter({2, 3, 4, 2, 5})}, [](Tensors t) { return permute(t[0], {4, 2, 0, 3, 1}); },
      {5, 4, 2, 2, 3}, [](Arrays a, const Index& i) { return a[0][{i[2], i[4], i[1], i[3], i[0]}]; });
  add(
      "slice", {parameter({3, 9, 4})}, [](Tensors t) { return slice(t[0], 1, 2, 7); }, {3, 5, 4},
      [](Arrays a, const Index& i) { return a[0][{i[0], i[1] + 2, i[2]}]; });
  add(
      "concatenate", {parameter({3, 18}), parameter({3, 5})}, [](Tensors t) { return concatenate(t, -1); }, {3, 23},
      [](Arrays a, const Index& i) { return i[1] < 18 ? a[0][i] : a[1][{i[0], i[1] - 18}]; });
  add(
      "broadcast_to", {parameter({3, 1})}, [](Tensors t) { return broadcast_to(t[0], {2, 3, 5}); }, {2, 3, 5},
      [](Arrays a, const Index& i) { return a[0][i]; });
  add(
      "upsample", {parameter({2, 3, 2, 5})}, [](Tensors t) { return upsample(t[0], 3); }, {2, 9, 6, 5},
      [](Arrays a, const Index& i) { return a[0][{i[0], i[1] / 3, i[2] / 3, i[3]}]; });
  add(
      "argmax with ties", {greater(constant({4, 9, 5}), 0.5)}, [](Tensors t) { return argmax(t[0], 1); }, {4, 5},
      [](Arrays a, const Index& i) {
        int64_t best = 0;
        for (int64_t k = 1; k < 9; ++k) best = a[0][{i[0], k, i[1]}].value > a[0][{i[0], best, i[1]}].value ? k : best;
        return Number(best);
      });

  static constexpr auto selected = [](const naive::Array& x, int axis, const Index& i, Number position) {
    const auto k = static_cast<int64_t>(position.value);
    return k < 0 || k >= x.shape[axis] ? 0 : x[naive::with(i, axis, k)];
  };
  add(
      "take_rows", {parameter({6, 19}), indices({25}, 6)}, [](Tensors t) { return take_rows(t[0], t[1]); }, {25, 19},
      [](Arrays a, const Index& i) { return selected(a[0], 0, i, a[1][{i[0]}]); });
  add(
      "pick one", {parameter({25, 4}), indices({25}, 4)}, [](Tensors t) { return pick(t[0], t[1]); }, {25},
      [](Arrays a, const Index& i) { return selected(a[0], 1, {i[0], 0}, a[1][i]); });
  add(
      "pick several", {parameter({7, 4, 2}), indices({7, 5}, 4)}, [](Tensors t) { return pick(t[0], t[1]); }, {7, 5, 2},
      [](Arrays a, const Index& i) { return selected(a[0], 1, i, a[1][{i[0], i[1]}]); });
  for (const int64_t count : {1, 7, 333}) {
    table.push_back({text("top_k smallest ", count, " with ties"),
                     {relu(constant({5, 333}, -0.01F, 1))},
                     [=](Tensors t) { return top_k(t[0], count, Extreme::smallest); },
                     [=](Arrays a) { return naive::smallest(a[0], count); }});
    table.push_back({text("top_k largest ", count, " with ties"), table.back().inputs,
                     [=](Tensors t) { return top_k(-t[0], count); }, table.back().reference});
  }
}

void add_products(Table& table) {
  const std::vector<MatrixProduct> sizes = {{1, 1, 1},     {5, 3, 7},    {13, 70, 9}, {8, 17, 300},
                                            {200, 270, 5}, {3, 5, 2100}, {70, 3, 11}};
  for (const MatrixProduct& size : sizes) {
    const std::string name = text(size.rows, " x ", size.columns, " x ", size.depth);
    for (const Transposed which : {Transposed::neither, Transposed::a, Transposed::b, Transposed::both}) {
      const bool flip_a = which == Transposed::a || which == Transposed::both;
      const bool flip_b = which == Transposed::b || which == Transposed::both;
      table.push_back({text("matmul ", name, flip_a ? " a transposed" : "", flip_b ? " b transposed" : ""),
                       {parameter(flip_a ? Shape{size.depth, size.rows} : Shape{size.rows, size.depth}),
                        parameter(flip_b ? Shape{size.columns, size.depth} : Shape{size.depth, size.columns})},
                       [=](Tensors t) { return matmul(t[0], t[1], which); },
                       [=](Arrays a) { return naive::matmul(a[0], flip_a, a[1], flip_b); }});
    }
    table.push_back({"squared_distances " + name,
                     {parameter({size.rows, size.depth}), parameter({size.columns, size.depth})},
                     [](Tensors t) { return squared_distances(t[0], t[1]); },
                     [](Arrays a) { return naive::squared_distances(a[0], a[1]); }});
  }
}

void add_batched_products(Table& table) {
  struct Case {
    Shape a, b, y;
    Transposed which = Transposed::neither;
  };
  for (const Case& c : std::vector<Case>{{{3, 5, 7}, {3, 7, 19}, {3, 5, 19}},
                                         {{2, 3, 7, 5}, {2, 3, 4, 7}, {2, 3, 5, 4}, Transposed::both},
                                         {{2, 3, 5, 7}, {4, 7}, {2, 3, 5, 4}, Transposed::b},
                                         {{3, 7, 5}, {7, 4}, {3, 5, 4}, Transposed::a},
                                         {{2, 1, 5, 7}, {3, 7, 4}, {2, 3, 5, 4}}}) {
    const bool flip_a = c.which == Transposed::a || c.which == Transposed::both;
    const bool flip_b = c.which == Transposed::b || c.which == Transposed::both;
    const auto element = [](const naive::Array& x, Index i, int64_t row, int64_t column, bool flip) {
      i.end()[-2] = flip ? column : row;
      i.end()[-1] = flip ? row : column;
      return x[i];
    };
    table.push_back({text("matmul ", c.a, c.b),
                     {parameter(c.a), parameter(c.b)},
                     [=](Tensors t) { return matmul(t[0], t[1], c.which); },
                     [=](Arrays a) {
                       return tabulate(c.y, [&](const Index& i) {
                         return naive::sum(7, [&](int64_t k) {
                           return element(a[0], i, i.end()[-2], k, flip_a) * element(a[1], i, k, i.back(), flip_b);
                         });
                       });
                     }});
  }
  for (const auto& [x, outputs] : {std::pair{Shape{6}, 3}, {{2, 3, 5}, 4}, {{7, 300}, 70}}) {
    table.push_back({text("linear ", x),
                     {parameter(x), parameter({x.back(), outputs}), parameter({outputs})},
                     [](Tensors t) { return linear(t[0], t[1], t[2]); },
                     [](Arrays a) {
                       const int last = a[0].shape.rank() - 1;
                       return tabulate(a[0].shape.with(last, a[2].shape[0]), [&](const Index& i) {
                         return a[2][i] + naive::sum(a[1].shape[0], [&](int64_t k) {
                                  return a[0][naive::with(i, last, k)] * a[1][{k, i.back()}];
                                });
                       });
                     }});
  }
}

/// What one query gets, from its dot product with each of `count` keys of `width` and one number of each value.
Number attend(int64_t count, int64_t width, const std::function<Number(int64_t)>& dot_product,
              const std::function<Number(int64_t)>& value) {
  std::vector<Number> weights(count);
  for (int64_t j = 0; j < count; ++j) weights[j] = exp(dot_product(j) / std::sqrt(width));
  return naive::sum(count, [&](int64_t j) { return weights[j] * value(j); }) /
         naive::sum(count, [&](int64_t j) { return weights[j]; });
}

void add_attention(Table& table) {
  table.push_back({"attention",
                   {parameter({2, 3, 4}), parameter({2, 5, 4}), parameter({2, 5, 6})},
                   [](Tensors t) { return attention(t[0], t[1], t[2]); },
                   [](Arrays a) {
                     return tabulate({2, 3, 6}, [&](const Index& i) {
                       const auto dot_product = [&](int64_t j) {
                         return naive::sum(4, [&](int64_t k) { return a[0][{i[0], i[1], k}] * a[1][{i[0], j, k}]; });
                       };
                       return attend(5, 4, dot_product, [&](int64_t j) { return a[2][{i[0], j, i[2]}]; });
                     });
                   }});
  for (const auto& size : {std::pair{Shape{2, 5, 6}, 2}, {{1, 67, 3}, 3}, {{1, 3, 34}, 2}}) {
    const int64_t width = size.first[2];
    const int64_t head_width = width / size.second;
    table.push_back({text("self_attention ", size.first),
                     {parameter(size.first.with(2, 3 * width), -2, 2)},
                     [=](Tensors t) { return self_attention(t[0], size.second); },
                     [=](Arrays a) {
                       return tabulate(size.first, [&](const Index& i) {
                         const int64_t first = i[2] / head_width * head_width;
                         const auto dot_product = [&](int64_t j) {
                           return naive::sum(head_width, [&](int64_t k) {
                             return a[0][{i[0], i[1], first + k}] * a[0][{i[0], j, width + first + k}];
                           });
                         };
                         return attend(size.first[1], head_width, dot_product,
                                       [&](int64_t j) { return a[0][{i[0], j, 2 * width + i[2]}]; });
                       });
                     }});
  }
}

void add_layer_norm(Table& table) {
  const auto add = [&](const char* name, const Tensor& x, bool smooth) {
    const int64_t count = x.size(-1);
    table.push_back({name,
                     {x, parameter({count}), parameter({count})},
                     [](Tensors t) { return layer_norm(t[0], t[1], t[2], 1e-3F); },
                     [=](Arrays a) {
                       Number mean, variance;
                       return tabulate(a[0].shape, [&](const Index& i) {
                         const auto in_row = [&](int64_t k) { return a[0][naive::with(i, a[0].shape.rank() - 1, k)]; };
                         if (i.back() == 0) {
                           mean = naive::sum(count, in_row) / count;
                           variance = naive::sum(count, [&](int64_t k) { return square(in_row(k) - mean); }) / count;
                         }
                         return (a[0][i] - mean) * pow(variance + 1e-3, -0.5) * a[1][i] + a[2][i];
                       });
                     },
                     smooth});
  };
  add("layer_norm", parameter({2, 3, 37}), true);
  add("layer_norm of many rows", parameter({1100, 5}), true);
  add("layer_norm far from 0", parameter({3, 70}, 9999, 10001), false);
  add("layer_norm of huge values", parameter({3, 70}, -3e30F, 3e30F), false);
}

void add_windows(Table& table) {
  const auto describe = [](const ConvolutionShape& s) {
    return text(' ', s.batch, 'x', s.height, 'x', s.width, 'x', s.channels, " to ", s.out_channels, " window ",
                s.window.size, " stride ", s.window.stride, " padding ", s.window.padding);
  };
  const std::vector<ConvolutionShape> convolutions = {
      {2, 4, 5, 2, 3, {3, 1, 1}},    {1, 5, 4, 3, 2, {3, 2, 1}},    {2, 3, 3, 5, 7, {1, 1, 0}},
      {1, 7, 6, 2, 3, {2, 3, 2}},    {2, 15, 13, 3, 20, {7, 2, 3}}, {2, 7, 7, 24, 72, {1, 2, 0}},
      {1, 6, 5, 200, 9, {3, 2, 1}},  {1, 3, 2, 600, 40, {1, 1, 0}}, {1, 5, 5, 8, 16, {3, 1, 0}},
      {2, 7, 6, 16, 16, {3, 1, 1}},  {1, 5, 4, 32, 80, {3, 1, 1}},  {1, 14, 3, 48, 16, {3, 1, 1}},
      {130, 3, 3, 16, 16, {3, 1, 1}}};
  for (const ConvolutionShape& s : convolutions) {
    const bool has_bias = s.batch == 2;
    table.push_back(
        {"convolve" + describe(s),
         {parameter({s.batch, s.height, s.width, s.channels}),
          parameter({s.window.size, s.window.size, s.channels, s.out_channels})},
         [=](Tensors t) { return convolve(t[0], t[1], has_bias ? t[2] : Tensor(), s.window.stride, s.window.padding); },
         [=](Arrays a) {
           return naive::convolve(a[0], a[1], has_bias ? &a[2] : nullptr, s.window.stride, s.window.padding);
         }});
    if (has_bias) table.back().inputs.push_back(parameter({s.out_channels}));
  }
  for (const ConvolutionShape& s :
       {ConvolutionShape{2, 5, 6, 3, 3, {3, 2, 1}}, {2, 7, 7, 37, 37, {4, 2, 0}}, {1, 5, 3, 2, 2, {2, 3, 1}}}) {
    const Shape shape = {s.batch, s.height, s.width, s.channels};
    const auto maxima = [=](Tensors t) { return max_pool(t[0], s.window); };
    const auto plain_maxima = [=](Arrays a) { return naive::pool(Pooling::max, a[0], s.window); };
    table.push_back({"max_pool" + describe(s), {distinct(shape)}, maxima, plain_maxima});
    table.push_back({"max_pool with ties" + describe(s),
                     {greater(constant(shape), 0).as_parameter()},
                     maxima,
                     plain_maxima,
                     false});
    table.push_back({"average_pool" + describe(s),
                     {parameter(shape)},
                     [=](Tensors t) { return average_pool(t[0], s.window); },
                     [=](Arrays a) { return naive::pool(Pooling::average, a[0], s.window); }});
  }
}

void add_batch_norm(Table& table) {
  for (const Shape& shape : {Shape{6, 5}, Shape{1100, 35}}) {
    for (const int variant : {0, 1, 2, 3}) {
      const bool training = variant % 2 == 1;
      const bool fused = variant >= 2;
      const Shape each = {shape[1]};
      table.push_back(
          {text("batch_norm ", shape, training ? " training" : "", fused ? " residual relu" : ""),
           {parameter(shape, 2, 5), parameter(each), parameter(each), constant(each, 3, 4), constant(each, 0.5F, 2)},
           [=](Tensors t) {
             return batch_norm(t[0], {t[1], t[2], t[3], t[4]}, {training, fused ? t[5] : Tensor(), fused});
           },
           [=](Arrays a) { return naive::batch_norm(a, training, fused); },
           !fused});
      if (fused) table.back().inputs.push_back(parameter(shape));
    }
  }
}

void add_histograms_and_affinities(Table& table) {
  for (const Shape& size : {Shape{4, 3, 5}, Shape{300, 2, 16}, Shape{3, 1, 37}}) {
    for (const bool normalise : {true, false}) {
      table.push_back({text("soft_bins ", size, normalise ? " normalised" : ""),
                       {parameter({size[0], size[1]}), parameter({size[1], size[2]}), parameter({size[1], size[2]})},
                       [=](Tensors t) { return soft_bins(t[0], t[1], t[2], normalise); },
                       [=](Arrays a) { return naive::soft_bins(a[0], a[1], a[2], normalise); }});
    }
  }
  for (const int64_t count : {5, 70}) {
    const Tensor points = constant({count, 6});
    const float perplexity = count / 2.0F;
    table.push_back({text("conditional_affinities ", count),
                     {squared_distances(points, points)},
                     [=](Tensors t) { return conditional_affinities(t[0], perplexity); },
                     [=](Arrays a) { return naive::conditional_affinities(a[0], perplexity); }});
    for (const float nu : {1.0F, 2.5F}) {
      table.push_back({text("student_t_kl_gradient ", count, " nu ", nu),
                       {constant({count, count}, 0, 1) / (count * count), constant({count, nu == 1 ? 2 : 5}, -3, 3)},
                       [=](Tensors t) { return student_t_kl_gradient(t[0], t[1], nu, 4); },
                       [=](Arrays a) { return naive::student_t_kl_gradient(a[0], a[1], nu, 4); }});
    }
  }
}

}  // namespace

const std::vector<OperationCase>& operation_table() {
  static const Table table = [] {
    Table cases;
    for (const auto add :
         {add_unary, add_binary, add_reductions, add_softmax, add_layout, add_products, add_batched_products,
          add_attention, add_layer_norm, add_windows, add_batch_norm, add_histograms_and_affinities}) {
      add(cases);
    }
    return cases;
  }();
  return table;
}

}  // namespace dren::testing
