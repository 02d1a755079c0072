#include <dren/apps/routes.h>
#include <dren/apps/train_options.h>

namespace dren {

void TrainOptions::add_to(Command& command) {
  command.flag("--overwrite", overwrite, "Replace an earlier run there, once this one has succeeded");
  command.flag("--no-thumbnails", no_thumbnails, "Keep pictures out of the report");
  command.shows_columns(shown_columns);
  command.computes();
  command.caches();
  command.settings(given);
  command.reads_data(data_options);
}

DatasetOptions TrainOptions::reading() const {
  DatasetOptions options = data_options;
  options.group_by = settings().group_by;
  return options;
}

RunOutcome TrainOptions::train(Dataset data, const std::string& source, const std::filesystem::path& out,
                               const Resources& resources) const {
  std::vector<std::string> more;
  if (no_thumbnails) more.emplace_back("--no-thumbnails");
  if (resources.precision == Precision::exact) more.emplace_back("--precision=exact");
  for (const std::string& heading : shown_columns) more.push_back("--show-column=" + heading);
  PageOptions page = {.folder = out, .columns = shown_columns};
  if (!source.empty()) page.retraining = retraining_for(source, reading(), settings(), more, out);
  check_columns(data, page);
  const bool pictures = !no_thumbnails && !data.is_table();
  RunOutcome outcome = train_into(out, std::move(data), settings(), resources, with_pages(overwrite, pictures, page));
  if (outcome.done_before) resources.progress.note("This run is already done; --overwrite would train it again.");
  return outcome;
}

}  // namespace dren
