#include <dren/apps/commands.h>
#include <dren/apps/pages.h>
#include <dren/apps/terminal.h>

#include <iostream>

namespace dren {

void train_command(Command& command) {
  std::string data;
  std::string out;
  DatasetOptions reading;
  bool overwrite = false;
  bool no_thumbnails = false;
  bool json = false;
  SettingsText given;
  command.example("dren train photos --out run");
  command.example("dren train KTH-TIPS2-b --out run --recipe paper --histogram --dim 3 --lambda 0.5 --fold 1");
  command.required("DATA", data, "A folder of images, a list of them, or a feature table");
  command.required("--out RUN", out, "The folder for the model and the results");
  command.flag("--overwrite", overwrite, "Replace an earlier run there, once this one has succeeded");
  command.flag("--no-thumbnails", no_thumbnails, "Keep pictures out of the report");
  command.flag("--json", json, "Print metrics.json instead of the summary");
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
  const bool is_table = dataset.is_table();
  const bool pictures = !no_thumbnails && !is_table;
  const RunOutcome outcome = train_into(out, std::move(dataset), settings, resources, with_pages(overwrite, pictures));
  if (outcome.done_before) resources.progress.note("This run is already done; --overwrite would train it again.");
  clear_progress();
  std::cout << (json ? outcome.metrics : printable("\n" + outcome.summary + guide_to_files(out, is_table, pictures)));
}

}  // namespace dren
