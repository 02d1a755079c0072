#include <dren/apps/pages.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/run/outputs.h>

#include <algorithm>
#include <regex>

namespace dren {
namespace {

constexpr const char* placed_title = "New samples on the map";

Report::Point point_of(const Item& item, const Predictions& predictions, int64_t row) {
  // Pages get passed on, so of a path that leaves the data's folder they keep only the end.
  const std::filesystem::path path = std::filesystem::path(item.path).lexically_normal();
  const bool is_outside = path.is_absolute() || path.string().starts_with("../");
  return {.path = is_outside ? (path.parent_path().filename() / path.filename()).string() : item.path,
          .group = item.group,
          .prediction = predictions.labels[row],
          .confidence = predictions.confidence[row],
          .novelty = predictions.novelty[row],
          .runner_up = predictions.runner_up[row],
          .unknown = !predictions.unknown.empty() && predictions.unknown[row] != 0};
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

Report report_of(const Run& run, bool pictures) {
  const Dataset& data = run.workload.data;
  Report report = {
      .title = data.name,
      .subtitle = description(run.model) + ". " + run.fold.description,
      .noun = data.is_table() ? "row" : "image",
      .classes = run.model.classes(),
      .coordinates = drawn(run.model, run.predictions.z),
      .features = [&run](std::span<const int32_t> points) { return run.predictions.inputs.embeddings(points); },
      .history = curves(run.history)};
  const std::vector<Split>& splits = run.fold.sides;
  for (int64_t i = 0; i < data.size(); ++i) {
    Report::Point& point = report.points.emplace_back(point_of(data.items[i], run.predictions, i));
    point.label = run.fold.labels[i];
    if (splits[i] == Split::validation) point.split = Report::Split::validation;
    if (splits[i] == Split::test) point.split = Report::Split::test;
  }
  report.warning = warning(run);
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

Report report_of(const Model& model, const Dataset& data, const Predictions& predictions) {
  Report report = {
      .title = placed_title,
      .subtitle = description(model),
      .noun = data.is_table() ? "row" : "image",
      .classes = model.classes(),
      .coordinates = drawn(model, concatenate({predictions.z, model.training().z}, 0)),
  };
  if (predictions.features.defined()) {
    report.features = [&predictions](std::span<const int32_t> points) { return rows_of(predictions.features, points); };
  }
  std::map<std::string, int> numbers;  // Classes that the model lacks come after its own.
  for (const std::string& name : report.classes) numbers.emplace(name, numbers.size());
  for (int64_t i = 0; i < data.size(); ++i) {
    report.points.push_back(point_of(data.items[i], predictions, i));
    report.points.back().split = Report::Split::added;
    const std::string& label = data.items[i].label;
    if (label.empty()) continue;
    const auto [number, is_new] = numbers.try_emplace(label, report.classes.size());
    if (is_new) report.classes.push_back(label);
    report.points.back().label = number->second;
  }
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

RunFolderOptions with_pages(bool overwrite, bool pictures) {
  const auto pages = [pictures](const Run& run) -> std::map<std::string, std::string> {
    const Report report = report_of(run, pictures);
    return {{"report.html", report_html(report)}, {"map.svg", report_svg(report)}};
  };
  return {overwrite, pages, pictures};
}

std::string guide_to_files(const std::filesystem::path& folder, bool is_table, bool pictures) {
  return text(
      "\nIn ", folder.string(), ":\n",
      "  report.html        the map, to open in a browser; map.svg is the same as a figure\n"
      "  embedding.csv      each sample's place, predicted class, confidence and novelty\n"
      "  suspects.csv       the labels to check, the most doubtful first\n"
      "  copies.csv         the samples that are copies of each other, and so share a side of the split\n"
      "  model.safetensors  the whole model, for 'dren embed'\n"
      "Before you pass them on:\n"
      "  report.html holds ",
      pictures ? "pictures of your images, and their" : "no pictures, but it does hold",
      " names, labels and groups.\n"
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
