#include <dren/apps/pages.h>
#include <dren/apps/routes.h>
#include <dren/data/strings.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/run/outputs.h>

#include <algorithm>
#include <regex>

namespace dren {
namespace {

constexpr const char* placed_title = "New samples on the map";

/// From an item to its cell in one of the user's columns, which for a table may be a feature.
std::function<std::string(int64_t item)> column_of(const Dataset& data, const std::string& heading) {
  const auto place_in = [&](const std::vector<std::string>& headings) {
    return std::ranges::find(headings, composed(heading).value_or(heading)) - headings.begin();
  };
  if (const int64_t at = place_in(data.metadata_headings); at < std::ssize(data.metadata_headings)) {
    return [&data, at](int64_t item) { return data.items[item].metadata[at]; };
  }
  const int64_t at = place_in(data.headings);
  require(at < std::ssize(data.headings), "--show-column ", heading,
          ": besides paths, labels, groups and splits, which are shown anyway, the data has ",
          data.metadata_headings.empty() ? "no column" : "only " + some_of(data.metadata_headings, 12));
  return [&data, at](int64_t item) { return text(data.features.data()[item * data.columns + at]); };
}

/// A point for each item. Labels that are not among the report's classes are added to them.
void add_points(Report& report, const Dataset& data, const Predictions& predictions, const PageOptions& options) {
  std::map<std::string, int> numbers = {{"", -1}};
  for (int label = 0; label < std::ssize(report.classes); ++label) numbers[report.classes[label]] = label;
  for (int64_t i = 0; i < data.size(); ++i) {
    const Item& item = data.items[i];
    const auto [label, is_new] = numbers.try_emplace(item.label, report.classes.size());
    if (is_new) report.classes.push_back(item.label);
    report.points.push_back({.group = item.group,
                             .label = label->second,
                             .prediction = predictions.labels[i],
                             .confidence = predictions.confidence[i],
                             .novelty = predictions.novelty[i],
                             .runner_up = predictions.runner_up[i],
                             .unknown = !predictions.unknown.empty() && predictions.unknown[i] != 0,
                             .given_split = std::string(split_name(item.split))});
  }
  locate_points(report, data, options.folder);
  report.columns = options.columns;
  for (const std::string& heading : options.columns) {
    const auto cell = column_of(data, heading);
    for (int64_t i = 0; i < data.size(); ++i) report.points[i].cells.push_back(cell(i));
  }
}

bool is_shaped_by_labels(const Model& model) { return !model.classes().empty() && model.settings().lambda < 1; }

/// A flat map of some `rows` that owes nothing to their labels.
Tensor map_by_likeness(const FeatureSet& features, Rows rows) {
  const std::vector<int32_t> chosen(rows.begin(), rows.end());
  const TrainingSet data = {features, {chosen, std::vector<int32_t>(rows.size(), unlabelled), chosen}};
  return place(*anchored_recipe().train(data, {.lambda = 1}, cpu(), {}).head, features, rows, cpu()).z;
}

std::string description(const Model& model) {
  const Settings& settings = model.settings();
  return text(recipe_of(settings).title, " on ", model.takes_tables() ? "a feature table" : settings.backbone,
              settings.histogram ? " with histograms" : "",
              settings.encoder ? "" : ", with no encoder: the first 16 features");
}

/// Without an encoder, z is the features themselves, which are too many axes for a page.
Tensor drawn(const Model& model, const Tensor& z) {
  return model.settings().encoder ? z : slice(z, 1, 0, std::min<int64_t>(z.size(1), 16));
}

std::vector<Report::Curve> curves(const std::vector<Epoch>& history) {
  std::vector<Report::Curve> result = {{"Loss"}, {"Cross-entropy"}, {"Divergence"}};
  for (const Epoch& epoch : history) {
    result[0].values.push_back(epoch.loss);
    result[1].values.push_back(epoch.cross_entropy);
    result[2].values.push_back(epoch.divergence);
  }
  return result;
}

}  // namespace

void check_columns(const Dataset& data, const PageOptions& options) {
  for (const std::string& heading : options.columns) column_of(data, heading);
}

Report report_of(const Run& run, bool pictures, const PageOptions& options) {
  const Dataset& data = run.workload.data;
  Report report = {
      .title = data.name,
      .subtitle = description(run.model) + ". " + run.fold.description,
      .noun = data.is_table() ? "row" : "image",
      .classes = run.model.classes(),
      .coordinates = drawn(run.model, run.predictions.z),
      .features = [&run](std::span<const int32_t> points) { return run.predictions.inputs.embeddings(points); },
      .history = curves(run.history),
      .retraining = options.retraining};
  add_points(report, data, run.predictions, options);
  const std::vector<Split>& splits = run.fold.sides;
  for (int64_t i = 0; i < data.size(); ++i) {
    Report::Point& point = report.points[i];
    if (splits[i] == Split::validation) point.split = Report::Split::validation;
    if (splits[i] == Split::test) point.split = Report::Split::test;
  }
  report.warning = warning(run);
  for (int sets = 0, i = 0; i < data.size(); ++i) {
    if (run.fold.copies[i] == i) continue;
    int& set = report.points[run.fold.copies[i]].copy_set;
    if (set < 0) set = sets++;
    report.points[i].copy_set = set;
  }
  for (int place = 0; const int32_t row : run.queue) report.points[row].queue_rank = place++;
  if (is_shaped_by_labels(run.model)) {
    report.likeness = [&run](Rows points) { return map_by_likeness(run.predictions.inputs, points); };
  }
  int rank = 0;
  for (const Suspect& suspect : run.suspects) {
    if (suspect.likeliest == suspect.label) continue;
    report.points[suspect.row].suspect_rank = rank++;
    report.points[suspect.row].likelier_label = suspect.likeliest;
  }
  for (const Finding& finding : findings(run)) report.scores.push_back({finding.value, finding.name, finding.meaning});
  if (pictures && !data.is_table()) report.thumbnail = [&run](int64_t point) { return run.workload.thumbnails[point]; };
  return report;
}

Report report_of(const Model& model, const Dataset& data, const Predictions& predictions, const PageOptions& options) {
  Report report = {
      .title = placed_title,
      .subtitle = description(model),
      .noun = data.is_table() ? "row" : "image",
      .classes = model.classes(),
      .coordinates = drawn(model, concatenate({predictions.z, model.training().z}, 0)),
  };
  if (predictions.features.defined()) {
    report.features = [&predictions](std::span<const int32_t> points) { return rows_of(predictions.features, points); };
    if (is_shaped_by_labels(model)) {
      report.likeness = [&predictions](Rows points) {
        return map_by_likeness(FeatureSet(predictions.features), points);
      };
    }
  }
  add_points(report, data, predictions, options);
  for (Report::Point& point : report.points) point.split = Report::Split::added;
  if (!predictions.unknown.empty()) report.usual_unknown = Novelty::unknown_share;
  for (const auto& [value, name, meaning] : findings(model, data.items, predictions))
    report.scores.push_back({value, name, meaning});
  for (const int32_t label : model.training().labels) report.points.push_back({.label = label});
  if (!predictions.thumbnails.empty()) {
    report.thumbnail = [&predictions](int64_t point) {
      return point < predictions.size() ? predictions.thumbnails[point] : "";
    };
  }
  return report;
}

RunFolderOptions with_pages(bool overwrite, bool pictures, const PageOptions& options) {
  const auto pages = [pictures, options](const Run& run) -> std::map<std::string, std::string> {
    const Report report = report_of(run, pictures, options);
    return {{"report.html", report_html(report)}, {"map.svg", report_svg(report)}};
  };
  return {overwrite, pages, pictures, options.columns};
}

std::string guide_to_files(const std::filesystem::path& folder, bool is_table, bool pictures,
                           const PageOptions& options) {
  return text(
      "\nIn ", folder.string(), ":\n",
      "  report.html        the map, to explore and label in a browser; map.svg is the same as a figure\n"
      "  embedding.csv      each sample's place, predicted class, confidence and novelty\n"
      "  suspects.csv       the labels to check, the most doubtful first\n"
      "  copies.csv         the samples that are copies of each other, and so share a side of the split\n"
      "  to-label.csv       the samples with no label, the most useful to label first\n"
      "  model.safetensors  the whole model, for 'dren embed'\n"
      "Before you pass them on:\n"
      "  report.html holds ",
      pictures ? "pictures of your images, and their" : "no pictures, but it does hold", " names, labels and groups",
      options.columns.empty() ? "" : ", and your columns " + some_of(options.columns, 8),
      ".\n"
      "    It also has this run's options, and perhaps the way from its folder to the data, but no absolute path.\n"
      "  The CSV files hold names and labels; embedding.csv has a list's other columns too.\n",
      is_table ? "  model.safetensors holds class names, headings and statistics, but no row.\n"
                 "  baseline.safetensors and test.safetensors hold rows of your table.\n"
               : "  model.safetensors and test.safetensors hold features of your images, but no pictures or paths.\n");
}

bool is_output_of_embed(std::string_view bytes) {
  if (bytes.starts_with("<!")) return bytes.find(text(R"("title":")", placed_title, '"')) != std::string_view::npos;
  std::istringstream header(std::string(bytes.substr(0, bytes.find('\n'))));
  std::string others;  // The headings, apart from the numbered ones.
  for (std::string heading; std::getline(header, heading, ',');) {
    static const std::regex numbered("[zf][0-9]+");
    others += std::regex_match(heading, numbered) ? (others.ends_with("#,") ? "" : "#,") : heading + ",";
  }
  return others == "path,#," || others == "path,#,predicted,confidence,novelty," ||
         others.starts_with("path,#,predicted,confidence,novelty,unknown,runner_up,");
}

}  // namespace dren
