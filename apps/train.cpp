#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>
#include <dren/apps/train_options.h>
#include <dren/data/strings.h>
#include <dren/engine/parallel.h>
#include <dren/nn/benchmark.h>
#include <dren/nn/vit.h>

#include <cmath>
#include <iostream>

namespace dren {
namespace {

/// If a ResNet's accuracy leaves room: what the transformer would cost, from timing one of its blocks on a few images.
std::string advice_on_the_trunk(const RunOutcome& outcome, int64_t images, const Settings& settings,
                                Precision precision) {
  if (!(outcome.accuracy < 0.95) || !outcome.identity.at("backbone").starts_with("resnet")) return "";
  const int64_t batch = thread_count();
  const VisionTransformer block(Scope::random(0), {.depth = 1, .grid = 1});
  const double step = median_seconds(backbone_step(block, batch, settings.size, cpu(), precision), cpu(), 0);
  const auto seconds = static_cast<int64_t>(std::ceil(step * VitLayout().depth * images / batch));
  return text("--backbone dinov2-small is often more accurate. It is a download of 88 MB, and would take about ",
              seconds < 120 ? counted(seconds, "second", "seconds") : counted(seconds / 60, "minute", "minutes"),
              " on this machine's CPU.\n");
}

}  // namespace

void train_command(Command& command) {
  std::string data;
  std::string out;
  bool json = false;
  TrainOptions options;
  command.example("dren train photos --out run");
  command.example("dren train KTH-TIPS2-b --out run --recipe paper --histogram --dim 3 --lambda 0.5 --fold 1");
  command.required("DATA", data, "A folder of images, a list of them, or a feature table");
  command.required("--out RUN", out, "The folder for the model and the results");
  command.flag("--json", json, "Print metrics.json instead of the summary");
  options.add_to(command);
  command.parse();

  const Settings settings = options.settings();
  const Resources resources = command.resources();
  Dataset dataset = open_dataset(data, options.reading(), resources.progress);
  dataset.sources.push_back(command.config_file());
  const bool is_table = dataset.is_table();
  const int64_t images = dataset.size();
  const RunOutcome outcome = options.train(std::move(dataset), data, out, resources);
  clear_progress();
  const std::string advice =
      json || is_table ? "" : advice_on_the_trunk(outcome, images, settings, resources.precision);
  const std::string guide =
      guide_to_files(out, is_table, !options.no_thumbnails && !is_table, {.columns = options.shown_columns});
  std::cout << (json ? outcome.metrics : printable("\n" + outcome.summary + advice + guide));
}

}  // namespace dren
