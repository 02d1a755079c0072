#pragma once

#include <dren/nn/dren/model.h>

namespace dren {

/// Samples that a model has placed but was not trained on.
struct HeldOut {
  Tensor z;
  Tensor features;  ///< The trunk's embeddings.
  std::vector<int32_t> labels;

  static constexpr const char* file_name = "test.safetensors";

  /// The test set that a run folder keeps.
  static HeldOut load(const std::filesystem::path& run);
  void save(const std::filesystem::path& file) const;
};

/// Places the samples of `data` that have one of the model's classes, other than those that it was trained on, which it
/// recognises by their content. It notes how many it leaves out, and throws InputError if none is left.
HeldOut hold_out(const Model& model, Dataset data, bool skip_bad = false, const Progress& progress = {},
                 const std::filesystem::path& cache = {});

}  // namespace dren
