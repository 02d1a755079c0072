#pragma once

// The right operand of a product, rearranged into the panels that the tile kernel streams through.

#include <dren/engine/cpu/kernels.h>
#include <dren/engine/cpu/memory.h>
#include <dren/engine/cpu/tasks.h>

#include <functional>
#include <span>

namespace dren::host {

/// A matrix in any row-major array, or its transpose.
struct MatrixView {
  const float* data;
  int64_t stride;
  bool transposed = false;
};

/// The columns of each panel, for a matrix of so many.
int64_t panel_width(const Kernels& kernels, int64_t columns);

/// Room for a few columns of a matrix: `width` floats for each step of its depth.
struct Panel {
  int64_t first_column, columns, width;
  float* values;

  /// Copies `steps` rows of `matrix` to steps `step` onward, with zeros in the columns that the matrix lacks.
  void pack(const Kernels& kernels, const MatrixView& matrix, int64_t steps, int64_t step = 0) const;
};

/// The left operand of a product: each row's depth is the runs, one after another.
struct LeftOperand {
  const void* data;
  std::span<const Row> rows;
  std::span<const Run> runs;
  const float* row_scales = nullptr;
  const uint32_t* row_excess = nullptr;  ///< For crossed pairs: runs x rows.
};

/// Rows that start `input_stride` floats apart, and whose results go `output_stride` apart.
std::vector<Row> strided_rows(int64_t count, int64_t input_stride, int64_t output_stride);

/// Adds a run of contiguous steps, in pieces of some `multiple` if its panel would not stay in the cache.
void add_run(std::vector<Run>& runs, int64_t offset, int64_t steps, int64_t multiple = 1);

/// A fetch of `floats` from `start` on that lasts as long as a strip of so many rows and steps.
Fetch paced_fetch(const float* start, int64_t floats, int64_t rows, int64_t steps);

/// What a plan of this precision multiplies.
Term product_term(const Kernels& kernels, Precision precision);

/// A matrix that is packed once and multiplied many times, as floats or as pairs of int16.
class PackedMatrix {
 public:
  struct Options {
    Term term = Term::product;
    const float* scale = nullptr;  ///< Multiplies each column.
    Int16Limits limits;
    bool may_cross = false;  ///< Only multiply_rows can use crossed pairs.
    bool narrow = false;     ///< Makes each panel one vector wide.
  };

  /// `fill` writes each panel as floats.
  PackedMatrix(const Kernels& kernels, int64_t depth, int64_t columns, const Options& options,
               const std::function<void(const Panel&)>& fill);

  int64_t panels() const { return panels_; }
  int64_t bytes() const { return panels_ * steps_ * width_ * int64_t{sizeof(float)}; }
  Panel panel(int64_t number) const;

  /// `epilogue` for the columns from `first` on, with their scales.
  Epilogue epilogue_from(int64_t first, const Epilogue& epilogue) const;

  /// Writes one panel's columns of `left` times this matrix, through the epilogue, whose scale must be null.
  void multiply(int64_t panel_number, const LeftOperand& left, float* output, const Epilogue& epilogue) const;

  /// The same for several panels, where each row's depth lies in one piece among the floats `x`. For int16 each row is
  /// first rounded, with a scale of its own.
  void multiply_rows(const float* x, std::vector<Row> rows, Range panels, float* output,
                     const Epilogue& epilogue = {}) const;

 private:
  const Kernels& kernels_;
  Term term_;
  int64_t depth_, steps_, columns_, width_, panels_;
  std::vector<Run> runs_;  ///< Of a row in one piece.
  Buffer<float> values_;
  std::vector<uint32_t> excess_;  ///< For crossed pairs: panels x runs x width.
  std::vector<float> scales_;     ///< For each column of each panel. Empty if all are 1.
};

}  // namespace dren::host
