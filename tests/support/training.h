#pragma once

// A job that trains in a moment: tiny images, and a ResNet18 a sixteenth as wide as the real one.

#include <dren/data/io/files.h>
#include <dren/data/textures.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/run/folder.h>
#include <dren/nn/resnet.h>
#include <dren/weights/safetensors.h>

#include "support/files.h"

namespace dren::testing {

/// Random weights in PyTorch's layout, scaled so that the features stay near unit size.
inline void write_narrow_trunk(const std::filesystem::path& file, uint64_t seed = 0,
                               const std::string& backbone = "resnet18") {
  ResNetLayout layout = ResNetLayout::named(backbone);
  layout.width = 4;
  NamedTensors state = ResNet(Scope::random(seed), layout).state();
  for (auto& [name, tensor] : state) {
    if (tensor.rank() == 4) tensor = permute(tensor * (backbone == "resnet18" ? 2 : 1), {3, 2, 0, 1});
  }
  write_safetensors(file, state);
}

class TinyJob : public ::testing::Test {
 protected:
  static constexpr int classes = 3;
  static constexpr int images = 36;

  TinyJob() {
    write_textures(data, {.classes = classes, .images_per_class = images / classes, .size = 48});
    write_narrow_trunk(weights);
    resources.progress.on_note = [this](std::string_view line) { notes += text(line, '\n'); };
  }

  Settings settings(SettingsText given = {}) const {
    given.merge(SettingsText{{"recipe", "paper"}, {"weights", weights}, {"size", "32"}, {"epochs", "3"}});
    return Settings::parse(given);
  }

  dren::Run train(const SettingsText& given = {}) const {
    return dren::train(open_dataset(data), settings(given), resources);
  }

  RunOutcome train_into(const SettingsText& given = {}, const RunFolderOptions& options = {}) const {
    return dren::train_into(out, open_dataset(data), settings(given), resources, options);
  }

  /// The SHA-256 of the model's file.
  std::string bits(const Model& model) const {
    model.save(folder / "bits.safetensors");
    return hex(sha256_of_file(folder / "bits.safetensors"));
  }

  TemporaryFolder folder;
  std::filesystem::path data = folder / "data";
  std::filesystem::path weights = folder / "narrow.safetensors";
  std::filesystem::path out = folder / "run";
  Resources resources;
  std::string notes;
};

/// Each file's SHA-256, by name.
inline std::map<std::string, std::string> contents_of(const std::filesystem::path& folder) {
  std::map<std::string, std::string> contents;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    contents[entry.path().filename()] = entry.is_directory() ? "a folder" : hex(sha256_of_file(entry.path()));
  }
  return contents;
}

}  // namespace dren::testing
