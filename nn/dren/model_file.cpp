// model.safetensors, as docs/files.md describes it.

#include <dren/data/hash.h>
#include <dren/data/io/files.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/model.h>
#include <dren/weights/safetensors.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

namespace dren {
namespace {

const std::string version_key = "dren.format";
const std::string checksum_key = "dren.checksum";
const std::string setting_prefix = "setting.";

void write_list(Metadata& metadata, const std::string& name, const std::vector<std::string>& items) {
  for (size_t i = 0; i < items.size(); ++i) metadata[text(name, '.', i)] = items[i];
}

std::vector<std::string> read_list(const Metadata& metadata, const std::string& name) {
  std::vector<std::string> items;
  while (metadata.contains(text(name, '.', items.size()))) items.push_back(metadata.at(text(name, '.', items.size())));
  return items;
}

/// Of every tensor and all other metadata. It is there to catch damage, so a quick hash will do.
std::string checksum(const TensorFile& file) {
  std::vector<uint64_t> hashes = content_hashes(file.tensors);
  for (const auto& [key, value] : file.metadata) {
    if (key != checksum_key) hashes.push_back(content_hash(value, content_hash(key)));
  }
  return text(std::hex, content_hash(bytes_of(hashes)));
}

NamedTensors baseline_state(const TrainingMap& training) {
  return {{"training.sample_features", training.sample_features},
          {"training.sample_labels", index_tensor(training.sample_labels)}};
}

NamedTensors state_of(const TrainingMap& training) {
  const Tensor contents = Tensor::empty({std::ssize(training.contents), 2}, cpu(), Element::index);
  std::memcpy(contents.index_data(), training.contents.data(), bytes_of(training.contents).size());
  NamedTensors state = {
      {"training.z", training.z}, {"training.labels", index_tensor(training.labels)}, {"training.contents", contents}};
  if (!training.novelty.empty())
    state["training.novelty"] = Tensor::from(training.novelty, {std::ssize(training.novelty)});
  return state;
}

std::vector<int32_t> labels(const NamedTensors& state, const std::string& name, int64_t count, int64_t classes) {
  std::vector<int32_t> values = find_tensor(state, name, {count}, Element::index).indices();
  require(std::ranges::all_of(values, [&](int32_t label) { return label >= unlabelled && label < classes; }), "'", name,
          "' refers to a class that it does not have");
  return values;
}

TrainingMap training_map(const NamedTensors& state, int64_t classes) {
  TrainingMap training = {.z = find_matrix(state, "training.z")};
  const int64_t count = training.z.size(0);
  training.labels = labels(state, "training.labels", count, classes);
  if (state.contains("training.novelty")) training.novelty = find_tensor(state, "training.novelty", {count}).values();
  if (state.contains("training.sample_features")) {
    training.sample_features = find_matrix(state, "training.sample_features");
    training.sample_labels = labels(state, "training.sample_labels", training.sample_features.size(0), classes);
  }
  const std::vector<int32_t> contents = find_tensor(state, "training.contents", {count, 2}, Element::index).indices();
  training.contents.resize(count);
  std::memcpy(training.contents.data(), contents.data(), bytes_of(contents).size());
  return training;
}

long checked_version(const Metadata& metadata) {
  const auto entry = metadata.find(version_key);
  const long version = entry == metadata.end() ? 0 : std::strtol(entry->second.c_str(), nullptr, 10);
  require(version >= 1, "it is not a model that dren has trained");
  require(version <= Model::format_version, "its format is version ", version, ", and this dren reads up to version ",
          Model::format_version, "; use a newer dren");
  return version;
}

Settings settings_in(const Metadata& metadata) {
  SettingsText settings;
  for (const auto& [key, value] : metadata) {
    if (key.starts_with(setting_prefix)) settings[key.substr(setting_prefix.size())] = value;
  }
  return Settings::parse(settings);
}

/// Adds what version 2 has and version 1 lacks, with the values that leave every result as it was.
void upgrade_version_1(TensorFile& file) {
  NamedTensors& state = file.tensors;
  for (const auto& [name, tensor] : state) {  // There is no checksum, but this much damage shows.
    const auto is_finite = [](float value) { return std::isfinite(value); };
    require(tensor.element() == Element::index || std::all_of(tensor.data(), tensor.data() + tensor.count(), is_finite),
            "it is damaged: '", name, "' holds values that are not finite");
  }
  const auto upgrade = [&](const std::string& part, void (*function)(NamedTensors&)) {
    NamedTensors tensors = without_prefix(part, state);
    if (function != nullptr) function(tensors);
    state.merge(with_prefix(part, tensors));
  };
  upgrade("head", recipe_of(settings_in(file.metadata)).upgrade_version_1);
  upgrade("novelty", Novelty::upgrade_version_1);
  if (without_prefix("trunk", state).empty()) {
    state[text("trunk.", TableTrunk::scales_name)] =
        Tensor::full({find_matrix(state, "training.sample_features").size(1)}, 1);
  }
}

Model::Parts parts_of(const TensorFile& file, Backend& backend) {
  const auto& [state, metadata] = file;
  Model::Parts parts;
  parts.settings = settings_in(metadata);
  parts.classes = read_list(metadata, "class");
  const int64_t classes = std::ssize(parts.classes);
  parts.training = training_map(state, classes);

  const NamedTensors trunk = without_prefix("trunk", state);
  if (trunk.contains(TableTrunk::scales_name)) {
    parts.input = {trunk.at(TableTrunk::scales_name).count(), read_list(metadata, "heading")};
    parts.trunk = std::make_shared<TableTrunk>(Scope::saved(trunk), parts.input.columns);
  } else {
    parts.trunk = backbone_named(parts.settings.backbone).from(trunk);
  }
  const Recipe& recipe = recipe_of(parts.settings);
  const FeatureShape shape = parts.trunk->feature_shape(parts.settings.size, recipe.input(parts.settings).request);
  if (state.contains("range")) {
    const std::vector<float> range = find_tensor(state, "range", {2}).values();
    parts.range = {range[0], range[1]};
  }
  if (state.contains("least_span")) parts.least_span = find_tensor(state, "least_span", {1}).item();
  parts.head = recipe.load(without_prefix("head", state), shape, classes, parts.settings, backend);
  parts.novelty = std::make_shared<Novelty>(without_prefix("novelty", state), shape, backend);
  return parts;
}

}  // namespace

Model Model::load(const std::filesystem::path& path, Backend& backend, Precision precision) {
  return load(path, {.backend = &backend, .precision = precision});
}

Model Model::load(const std::filesystem::path& path, const Resources& resources) {
  const bool is_folder = std::filesystem::is_directory(path);
  const std::filesystem::path file = is_folder ? path / file_name : path;
  require(!is_folder || std::filesystem::exists(file), path.string(), ": it holds no finished run (no ", file_name,
          ")");
  // A later version may hold tensors that this one cannot read, so the version comes first.
  const Metadata metadata = read_safetensors_metadata(file);
  const long version = naming_file(file, [&] { return checked_version(metadata); });
  TensorFile contents = read_safetensors(file);
  naming_file(file, [&] {
    if (version == 1) return upgrade_version_1(contents);
    require(contents.metadata[checksum_key] == checksum(contents), "it is damaged: its checksum does not match");
  });
  if (is_folder && std::filesystem::exists(path / baseline_name)) {
    contents.tensors.merge(read_safetensors(path / baseline_name).tensors);
  }
  return {naming_file(file, [&] { return parts_of(contents, *resources.backend); }), resources};
}

void Model::save(const std::filesystem::path& file) const {
  TensorFile contents = {state_of(training()), {{version_key, text(format_version)}}};
  auto& [state, metadata] = contents;
  for (const auto& [name, value] : settings().to_text()) metadata[setting_prefix + name] = value;
  write_list(metadata, "class", classes());
  write_list(metadata, "heading", headings());

  state.merge(with_prefix("trunk", parts_->trunk->state()));
  state.merge(with_prefix("head", parts_->head->state()));
  state.merge(with_prefix("novelty", parts_->novelty->state()));
  if (!takes_tables()) state.merge(baseline_state(training()));
  if (parts_->range) state["range"] = Tensor::from({parts_->range->black, parts_->range->white}, {2});
  if (std::isfinite(parts_->least_span)) state["least_span"] = Tensor::full({1}, parts_->least_span);
  for (auto& [name, tensor] : state) tensor = tensor.to(cpu());
  metadata[checksum_key] = checksum(contents);
  write_safetensors(file, state, metadata);
}

void Model::save_baseline(const std::filesystem::path& folder) const {
  write_safetensors(folder / baseline_name, baseline_state(training()));
}

}  // namespace dren
