#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/run/held_out.h>
#include <dren/weights/safetensors.h>

#include <algorithm>
#include <unordered_set>

namespace dren {
namespace {

/// Keeps the items that `keep` accepts, with their rows if it is a table.
void filter(Dataset& data, const std::function<bool(const Item&)>& keep) {
  data.keep(rows_where(data.size(), [&](int32_t i) { return keep(data.items[i]); }));
}

}  // namespace

HeldOut HeldOut::load(const std::filesystem::path& run) {
  require(std::filesystem::is_directory(run), run.string(),
          ": a model file holds no test set, so name the DATA to score");
  const std::filesystem::path file = run / file_name;
  require(std::filesystem::exists(file), run.string(), ": this run has no test set, so name the DATA to score");
  NamedTensors saved = read_safetensors(file).tensors;
  require(saved.contains("z") && saved.contains("features"), file.string(), ": it is not a test set");
  return naming_file(file, [&] {
    return HeldOut{saved["z"], saved["features"],
                   find_tensor(saved, "labels", {saved["z"].size(0)}, Element::index).indices()};
  });
}

void HeldOut::save(const std::filesystem::path& file) const {
  write_safetensors(file, {{"z", z}, {"features", features}, {"labels", index_tensor(labels)}});
}

HeldOut hold_out(const Model& model, Dataset data, bool skip_bad, const Progress& progress,
                 const std::filesystem::path& cache) {
  std::map<std::string, int32_t> numbers;
  for (const std::string& name : model.classes()) numbers.emplace(name, numbers.size());
  std::map<std::string, int64_t> strangers;
  filter(data, [&](const Item& item) {
    if (!numbers.contains(item.label)) ++strangers[item.label];
    return numbers.contains(item.label);
  });
  for (const auto& [name, count] : strangers) {
    progress.note("Left out: ", count,
                  name.empty() ? " with no label." : " of '" + name + "', a class that the model has not seen.");
  }
  require(data.size() > 0, data.root.string(),
          ": nothing there has one of the model's classes, so there is nothing to score");

  const std::unordered_set<uint64_t> known(model.training().contents.begin(), model.training().contents.end());
  int64_t trained_on = 0;
  const auto is_new = [&](const ImageSummary& summary) {
    if (known.contains(summary.content)) ++trained_on;
    return !known.contains(summary.content);
  };
  if (data.is_table()) filter(data, [&](const Item& item) { return is_new(item.summary); });
  const Predictions predictions = model.predict_all(
      data, {.features = true, .progress = progress, .skip_bad = skip_bad, .wanted = is_new, .cache = cache});
  if (trained_on > 0) progress.note("Left out: ", with_commas(trained_on), " that the model was trained on.");
  require(predictions.size() > 0, data.root.string(),
          trained_on > 0 ? ": the model was trained on all of it" : ": none of its images can be read",
          ", so there is nothing to score");
  erase_at(data.items, predictions.skipped);

  HeldOut samples = {predictions.z, predictions.features};
  for (const Item& item : data.items) samples.labels.push_back(numbers.at(item.label));
  return samples;
}

}  // namespace dren
