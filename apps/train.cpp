#include <dren/apps/commands.h>
#include <dren/apps/pages.h>
#include <dren/apps/routes.h>
#include <dren/apps/terminal.h>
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
  DatasetOptions reading;
  bool overwrite = false;
  bool no_thumbnails = false;
  bool json = false;
  SettingsText given;
  PageOptions page;
  command.example("dren train photos --out run");
  command.example("dren train KTH-TIPS2-b --out run --recipe paper --histogram --dim 3 --lambda 0.5 --fold 1");
  command.required("DATA", data, "A folder of images, a list of them, or a feature table");
  command.required("--out RUN", out, "The folder for the model and the results");
  command.flag("--overwrite", overwrite, "Replace an earlier run there, once this one has succeeded");
  command.flag("--no-thumbnails", no_thumbnails, "Keep pictures out of the report");
  command.flag("--json", json, "Print metrics.json instead of the summary");
  command.shows_columns(page.columns);
  command.computes();
  command.caches();
  command.settings(given);
  command.reads_data(reading);
  command.parse();

  const Settings settings = Settings::parse(given);
  const Resources resources = command.resources();
  reading.group_by = settings.group_by;
  Dataset dataset = open_dataset(data, reading, resources.progress);
  dataset.sources.push_back(command.config_file());
  std::vector<std::string> more;
  if (no_thumbnails) more.emplace_back("--no-thumbnails");
  if (resources.precision == Precision::exact) more.emplace_back("--precision=exact");
  for (const std::string& heading : page.columns) more.push_back("--show-column=" + heading);
  page.folder = out;
  page.retraining = retraining_for(data, reading, settings, more, out);
  check_columns(dataset, page);
  const bool is_table = dataset.is_table();
  const int64_t images = dataset.size();
  const bool pictures = !no_thumbnails && !is_table;
  const RunOutcome outcome =
      train_into(out, std::move(dataset), settings, resources, with_pages(overwrite, pictures, page));
  if (outcome.done_before) resources.progress.note("This run is already done; --overwrite would train it again.");
  clear_progress();
  const std::string advice =
      json || is_table ? "" : advice_on_the_trunk(outcome, images, settings, resources.precision);
  std::cout << (json ? outcome.metrics
                     : printable("\n" + outcome.summary + advice + guide_to_files(out, is_table, pictures, page)));
}

}  // namespace dren
