#include <dren/apps/stream.h>
#include <dren/data/json_lines.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/run/outputs.h>

#include <unistd.h>

#include <array>
#include <iostream>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// Far beyond any system's longest path. It stops a stream of something else from filling the memory.
constexpr size_t longest_line = 1 << 16;

std::string error_line(const fs::path& path, const std::string& error) {
  return JsonLinesWriter().text("path").text("error").end_row().text(path.native()).text(error).end_row().bytes();
}

}  // namespace

std::vector<fs::path> PathReader::next(size_t most) {
  std::vector<fs::path> paths;
  while (paths.size() < most) {
    if (const size_t end = unread_.find('\n'); end != std::string::npos) {
      std::string line = unread_.substr(0, end);
      unread_.erase(0, end + 1);
      require(line.find('\0') == std::string::npos, "standard input: it is not UTF-8 text with a path on each line");
      if (line.ends_with('\r')) line.pop_back();
      if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (line.find_first_not_of(" \t") != std::string::npos) paths.emplace_back(line);
      continue;
    }
    if (ended_ || !paths.empty()) break;
    require(unread_.size() < longest_line, "standard input: a line is too long to be a path");
    // Unlike a stream's read, this returns with what has arrived.
    std::array<char, 4096> buffer{};
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && errno != EINTR) throw Error("standard input could not be read");
    ended_ = count == 0;
    unread_ += ended_ ? "\n" : std::string_view(buffer.data(), std::max<ssize_t>(count, 0));
  }
  return paths;
}

void answer_paths(const Model& model, bool features) {
  require(!model.takes_tables(), "the model was trained on a feature table, so it takes such a table and no images");
  PathReader input;
  // Paths that are already waiting go together, which is faster.
  for (std::vector<fs::path> paths; !(paths = input.next(8 * thread_count())).empty();) {
    const Predictions predictions = model.predict_all(paths, {.features = features, .skip_bad = true});
    std::vector<Item> items;
    items.reserve(paths.size());
    for (const fs::path& path : paths) items.push_back({.path = path});
    erase_at(items, predictions.skipped);
    std::istringstream answers(items.empty() ? ""
                               : features    ? features_json(items, predictions.features)
                                             : predictions_json(model, items, predictions));
    for (size_t i = 0, bad = 0; i < paths.size(); ++i) {
      if (bad < predictions.skipped.size() && std::cmp_equal(predictions.skipped[bad], i)) {
        std::cout << error_line(paths[i], predictions.errors[bad++]);
      } else if (std::string answer; std::getline(answers, answer)) {
        std::cout << answer << '\n';
      }
    }
    if (!std::cout.flush()) throw Error("standard output could not be written");
  }
}

}  // namespace dren
