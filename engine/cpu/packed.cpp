#include <dren/engine/cpu/packed.h>
#include <dren/engine/parallel.h>

#include <algorithm>

namespace dren::host {
namespace {

/// The most steps of one strip. Its panel, and the next as it arrives, then fit the second-level cache with room left.
constexpr int64_t strip_steps = 576;

int64_t steps_together(Term term) { return term == Term::crossed_pairs ? 3 : 1; }

int64_t in_floats(int64_t bytes) { return bytes / int64_t{sizeof(float)}; }

}  // namespace

int64_t panel_width(const Kernels& kernels, int64_t columns) {
  return 2 * columns <= kernels.wide_panel ? kernels.lanes : kernels.wide_panel;
}

void Panel::pack(const Kernels& kernels, const MatrixView& matrix, int64_t steps, int64_t step) const {
  float* const to = values + step * width;
  if (columns < width) std::fill_n(to, steps * width, 0.0F);
  if (matrix.transposed) {
    kernels.transpose({columns, steps, matrix.data + first_column * matrix.stride, matrix.stride, to, width});
  } else {
    kernels.copy({steps, columns, matrix.data + first_column, matrix.stride, to, width});
  }
}

std::vector<Row> strided_rows(int64_t count, int64_t input_stride, int64_t output_stride) {
  std::vector<Row> rows(count);
  for (int64_t r = 0; r < count; ++r) rows[r] = {r * input_stride * int64_t{sizeof(float)}, r * output_stride};
  return rows;
}

void add_run(std::vector<Run>& runs, int64_t offset, int64_t steps, int64_t multiple) {
  if (steps == 0) return;  // A phase of a strided gradient may meet no tap.
  const int64_t piece = round_up(ceil_div(steps, ceil_div(steps, strip_steps)), multiple);
  for (int64_t done = 0; done < steps; done += piece) {
    runs.push_back({offset + done * int64_t{sizeof(float)}, std::min(piece, steps - done)});
  }
}

Fetch paced_fetch(const float* start, int64_t floats, int64_t rows, int64_t steps) {
  const int64_t turns = std::max<int64_t>(1, ceil_div(rows, Strip::tile_rows) * steps);
  return {start, std::min(floats_in_cache_line, ceil_div(floats, turns))};
}

Term product_term(const Kernels& kernels, Precision precision) {
  return precision == Precision::fast && kernels.int16_pays ? Term::pair_product : Term::product;
}

PackedMatrix::PackedMatrix(const Kernels& kernels, int64_t depth, int64_t columns, const Options& options,
                           const std::function<void(const Panel&)>& fill)
    : kernels_(kernels),
      term_(options.term == Term::pair_product && options.may_cross && kernels.crossing_pays ? Term::crossed_pairs
                                                                                             : options.term),
      depth_(depth),
      steps_(term_ == Term::product ? depth : round_up(ceil_div(depth, 2), steps_together(term_))),
      columns_(columns),
      width_(options.narrow ? kernels.lanes : panel_width(kernels, columns)),
      panels_(ceil_div(columns, width_)),
      values_(make_buffer(panels_ * steps_ * width_)) {
  if (options.scale != nullptr || term_ != Term::product) scales_.assign(panels_ * width_, 1);
  add_run(runs_, 0, steps_, steps_together(term_));
  const bool crosses = term_ == Term::crossed_pairs;
  excess_.resize(crosses ? panels_ * runs_.size() * width_ : 0);
  parallel_for(panels_, [&](int64_t number) {
    const Panel packed = panel(number);
    if (term_ == Term::product) return fill(packed);
    const Buffer<float> unrounded = make_buffer(2 * steps_ * packed.width);
    std::fill_n(&unrounded[depth * packed.width], (2 * steps_ - depth) * packed.width, 0.0F);
    fill({packed.first_column, packed.columns, packed.width, unrounded.get()});
    kernels_.round_panel(2 * steps_, packed.width, crosses ? crossed_limits : options.limits, unrounded.get(),
                         packed.values, &scales_[packed.first_column]);
    for (size_t i = 0; crosses && i < runs_.size(); ++i) {
      kernels_.excess_of_columns(packed.width, runs_[i].steps,
                                 packed.values + in_floats(runs_[i].offset) * packed.width,
                                 &excess_[(number * runs_.size() + i) * width_]);
    }
  });
  for (int64_t column = 0; options.scale != nullptr && column < columns; ++column) {
    scales_[column] *= options.scale[column];
  }
}

Panel PackedMatrix::panel(int64_t number) const {
  const int64_t first = number * width_;
  const int64_t columns = std::min(width_, columns_ - first);
  return {first, columns, columns <= kernels_.lanes ? kernels_.lanes : width_, values_.get() + first * steps_};
}

Epilogue PackedMatrix::epilogue_from(int64_t first, const Epilogue& epilogue) const {
  const auto part = [&](const float* array) { return array != nullptr ? array + first : nullptr; };
  return {part(scales_.empty() ? nullptr : scales_.data()), part(epilogue.bias), part(epilogue.addend), epilogue.relu};
}

void PackedMatrix::multiply(int64_t panel_number, const LeftOperand& left, float* output,
                            const Epilogue& epilogue) const {
  const Panel right = panel(panel_number);
  Strip strip = {.term = term_,
                 .input = left.data,
                 .rows = left.rows.data(),
                 .row_count = std::ssize(left.rows),
                 .row_scales = left.row_scales,
                 .runs = left.runs.data(),
                 .panel = right.values,
                 .panel_width = right.width,
                 .columns = right.columns,
                 .output = output + right.first_column,
                 .epilogue = epilogue_from(right.first_column, epilogue)};
  const Run* const last_run = left.runs.data() + left.runs.size();
  // A deep product takes several strips, each adding to the last one's result.
  do {
    int64_t steps = 0;
    strip.run_count = 0;
    while (strip.runs + strip.run_count != last_run && steps + strip.runs[strip.run_count].steps <= strip_steps) {
      steps += strip.runs[strip.run_count++].steps;
    }
    if (term_ == Term::crossed_pairs) {
      const int64_t run = strip.runs - left.runs.data();
      strip.row_excess = left.row_excess + run * strip.row_count;
      strip.column_excess = &excess_[(panel_number * runs_.size() + run) * width_];
    }
    const float* const following = strip.panel + steps * right.width;
    strip.fetch = paced_fetch(following, steps * right.width, strip.row_count, steps);
    strip.epilogue.relu = epilogue.relu && strip.runs + strip.run_count == last_run;
    kernels_.multiply(strip);
    strip.runs += strip.run_count;
    strip.panel = following;
    strip.epilogue.bias = nullptr;
    strip.epilogue.addend = strip.output;
  } while (strip.runs != last_run);
}

void PackedMatrix::multiply_rows(const float* x, std::vector<Row> rows, Range panels, float* output,
                                 const Epilogue& epilogue) const {
  const int64_t count = std::ssize(rows);
  const int64_t stride = round_up(steps_, floats_in_cache_line);
  Buffer<float> pairs;
  std::vector<float> scales;
  std::vector<uint32_t> excess;
  if (term_ != Term::product) {
    pairs = make_buffer(count * stride);
    scales.resize(count);
    std::vector<const float*> starts(count);
    for (int64_t r = 0; r < count; ++r) {
      starts[r] = x + in_floats(rows[r].input);
      rows[r] = {r * stride * int64_t{sizeof(float)}, rows[r].output, r};
      for (int64_t k = depth_ / 2; k < steps_; ++k) pairs[r * stride + k] = 0;
    }
    kernels_.round_rows(count, depth_, term_ == Term::crossed_pairs ? crossed_row_length : int16_length, starts.data(),
                        reinterpret_cast<int16_t*>(pairs.get()), 2 * stride, scales.data());
  }
  if (term_ == Term::crossed_pairs) {
    excess.resize(runs_.size() * count);
    for (size_t i = 0; i < runs_.size(); ++i) {
      kernels_.excess_of_rows(count, runs_[i].steps, &pairs[in_floats(runs_[i].offset)], stride, &excess[i * count]);
    }
  }
  const LeftOperand left = {pairs ? pairs.get() : x, rows, runs_, scales.data(), excess.data()};
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) multiply(panel, left, output, epilogue);
}

}  // namespace dren::host
