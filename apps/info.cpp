#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>
#include <dren/engine/device.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/model.h>
#include <dren/nn/dren/run/metrics.h>

#include <algorithm>

namespace dren {
namespace {

std::string joined(const std::vector<std::string>& items, const std::string& separator) {
  std::string all;
  for (const std::string& item : items) all += (all.empty() ? "" : separator) + item;
  return all;
}

void show_build(bool json) {
  const std::vector<std::string> backends = describe_backends();
  if (json) {
    print(json_object({{"version", DREN_VERSION},
                       {"model_format", int64_t{Model::format_version}},
                       {"threads", int64_t{thread_count()}},
                       {"backends", backends},
                       {"codecs", image_codecs()}}));
    return;
  }
  print(text("dren " DREN_VERSION ", model format ", Model::format_version, "\nThreads: ", thread_count(),
             "\nBack ends:\n  ", joined(backends, "\n  "), "\nImages:\n  ", joined(image_codecs(), "\n  "), "\n"));
}

/// The text is also a file for --config.
void show_model(const Model& model, bool json) {
  const SettingsText settings = model.settings().to_text();
  const int64_t samples = std::ssize(model.training().labels);
  JsonMembers members = {{"classes", model.classes()}, {"training_samples", samples}};
  std::string classes = joined(model.classes(), ", ");
  std::ranges::replace(classes, '\n', ' ');  // The rest of such a name would be read as a setting.
  std::string lines = text("# Trained on ", samples,
                           model.takes_tables() ? text(" rows of ", model.shape().pooled, " features") : " images",
                           "\n# ", model.classes().size(), " classes: ", classes, "\n");
  for (const Setting& option : all_settings()) {
    const auto setting = settings.find(option.name);
    if (setting == settings.end() || setting->second.empty()) continue;
    const bool is_free_text =
        setting->second.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.+-") != std::string::npos ||
        option.name == "weights";
    lines += option.name + " = " + (is_free_text ? "'" + setting->second + "'" : setting->second) + "\n";
    members.emplace_back(*setting);
  }
  print(json ? json_object(members) : lines);
}

}  // namespace

void info_command(Command& command) {
  std::string run;
  bool json = false;
  command.example("dren info");
  command.example("dren info run > settings.toml");
  command.option("RUN", run, "A run folder or its model.safetensors");
  command.flag("--json", json, "Print JSON");
  command.parse();
  if (run.empty()) {
    show_build(json);
  } else {
    show_model(Model::load(run), json);
  }
}

}  // namespace dren
