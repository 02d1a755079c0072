// Looking at every image before training starts.

#include <dren/data/dataset.h>
#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/engine/parallel.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace dren {
namespace {

/// Runs `task` for `items` in batches, between which this thread alone reports. Returns its errors, by item.
std::map<int64_t, std::string> try_each(const std::vector<int64_t>& items, std::string_view stage,
                                        const Progress& progress, const std::function<void(int64_t)>& task) {
  std::map<int64_t, std::string> errors;
  std::mutex failing;
  const int64_t total = std::ssize(items);
  const int64_t batch = 64 * thread_count();
  for (int64_t start = 0; start < total; start += batch) {
    progress.step(stage, start, total);
    parallel_for(std::min(batch, total - start), [&](int64_t offset) {
      try {
        task(items[start + offset]);
      } catch (const InputError& error) {
        const std::scoped_lock lock(failing);
        errors[items[start + offset]] = error.what();
      }
    });
  }
  if (total > 0) progress.step(stage, total, total);
  return errors;
}

std::vector<int64_t> uninspected(const Dataset& dataset) {
  std::vector<int64_t> items;
  for (int64_t i = 0; i < dataset.size() && !dataset.is_table(); ++i) {
    if (dataset.items[i].summary.content == 0) items.push_back(i);
  }
  return items;
}

std::string refusal(const Dataset& dataset, const std::map<int64_t, std::string>& errors) {
  std::string message = counted(errors.size(), "image", "images") + " cannot be read:";
  for (const auto& [item, error] : errors) message += "\n  " + error;
  if (std::ssize(errors) < dataset.size()) {
    message += "\nRepair or remove them, or go on without them with --skip-bad.";
  } else if (dataset.layout == Layout::image_list) {
    message += "\nA list's paths are relative to the folder that holds the list.";
  }
  return message;
}

}  // namespace

bool hash_images(Dataset& dataset, const Progress& progress) {
  const auto hash = [&](int64_t i) {
    const MappedFile file = open_image(dataset.file(i));
    check_image_header(file.bytes());
    dataset.items[i].file_digest = sha256(file.bytes());
  };
  return try_each(uninspected(dataset), "Reading images", progress, hash).empty();
}

MappedFile open_item(const Dataset& dataset, int64_t item) {
  MappedFile file = open_image(dataset.file(item));
  const Digest& hashed = dataset.items[item].file_digest;
  require(hashed == Digest{} || hashed == sha256(file.bytes()), dataset.file(item).string(),
          ": it changed during the run");
  return file;
}

std::vector<int64_t> inspect_images(Dataset& dataset, bool skip_bad, const Progress& progress) {
  const auto errors = try_each(uninspected(dataset), "Checking images", progress, [&](int64_t i) {
    const MappedFile file = open_item(dataset, i);
    Item& item = dataset.items[i];
    item.summary = naming_file(dataset.file(i), [&] { return summarise_image(file.bytes()); });
    if (item.file_digest == Digest{}) item.file_digest = sha256(file.bytes());
  });
  if (errors.empty()) return {};
  require(skip_bad && std::ssize(errors) < dataset.size(), refusal(dataset, errors));
  std::vector<int64_t> dropped;
  for (const auto& [item, error] : errors) {
    progress.note("Skipped ", error);
    dropped.push_back(item);
  }
  erase_at(dataset.items, dropped);
  return dropped;
}

}  // namespace dren
