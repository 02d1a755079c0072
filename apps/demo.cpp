#include <dren/apps/commands.h>
#include <dren/apps/pages.h>
#include <dren/apps/routes.h>
#include <dren/apps/terminal.h>
#include <dren/data/textures.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/run/inputs.h>
#include <dren/weights/pretrained.h>

#include <iomanip>

namespace dren {
namespace {

/// The demo should also run where nothing can be downloaded.
bool finds_default_weights(const Settings& settings, const Progress& progress) {
  try {
    find_weights(weights_source(settings), progress);
    return true;
  } catch (const Error& error) {
    progress.note(error.what(),
                  "\nThe demo goes on with random weights, so its scores are lower than dren's usual ones.");
    return false;
  }
}

std::string placed_table(const Model& model, const Dataset& images, const Predictions& placed) {
  std::ostringstream table;
  table << std::fixed << std::setprecision(2) << "\nNew images, placed on the map:\n";
  for (int64_t i = 0; i < images.size(); ++i) {
    table << "  " << std::left << std::setw(20) << images.file(i).filename().string() << std::setw(12)
          << model.class_name(placed.labels[i]) << "confidence " << placed.confidence[i] << "  novelty "
          << placed.novelty[i] << "  at" << std::right;
    for (int64_t axis = 0; axis < std::min<int64_t>(3, placed.z.size(1)); ++axis)
      table << std::setw(8) << placed.z.data()[i * placed.z.size(1) + axis];
    table << '\n';
  }
  return table.str();
}

}  // namespace

void demo_command(Command& command) {
  std::string out = "dren-demo";
  bool overwrite = false;
  SettingsText given;
  command.example("dren demo");
  command.example("dren demo --dim 3 --out demo-3d");
  command.option("--out DIR", out, "The folder for the images and the run [dren-demo]");
  command.flag("--overwrite", overwrite, "Replace an earlier run there");
  command.computes();
  command.caches();
  command.settings(given);
  command.parse();

  Settings settings = Settings::parse(given);
  const Resources resources = command.resources();
  const std::filesystem::path folder = out;
  std::filesystem::path run = folder / "run";
  if (settings.weights.empty() && !finds_default_weights(settings, resources.progress)) {
    settings.weights = "random";
    run = folder / "run-random";
  }
  write_textures(folder / "textures");
  write_textures(folder / "new", {.images_per_class = 1, .seed = 1});
  const PageOptions page = {.folder = run, .retraining = retraining_for(folder / "textures", {}, settings, {}, run)};
  const RunOutcome outcome = train_into(run, open_dataset(folder / "textures", {settings.group_by}, resources.progress),
                                        settings, resources, with_pages(overwrite, true, page));

  const Model model = Model::load(run, resources);
  const Dataset images = gather_inputs({folder / "new"});
  print("\n" + outcome.summary + placed_table(model, images, model.predict_all(images)) +
        guide_to_files(run, false, true));
}

}  // namespace dren
