#pragma once

#include <dren/nn/dren/model.h>

namespace dren {

/// The paths on standard input, one on each line that is not blank.
class PathReader {
 public:
  /// Waits for one path, and gives up to `most` of those that have arrived. None means that the input has ended.
  std::vector<std::filesystem::path> next(size_t most = SIZE_MAX);

 private:
  std::string unread_;
  bool ended_ = false;
};

/// Answers each path on standard input with a line of JSON: its prediction or its `features`, or else its error.
void answer_paths(const Model& model, bool features);

}  // namespace dren
