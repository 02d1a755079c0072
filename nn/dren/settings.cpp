#include <dren/engine/error.h>
#include <dren/nn/dren/settings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <variant>

namespace dren {
namespace {

struct Row {
  std::string name;
  std::variant<bool Settings::*, int64_t Settings::*, double Settings::*, std::string Settings::*> member;
  /// Words in lower case are values. Text allows no others, and in a number the word stands for `low` - 1.
  std::string value_name;
  std::string help;
  double low = 0, high = 0;  ///< The range of a number.

  std::string word() const { return value_name.find('|') == 1 ? value_name.substr(2) : ""; }
};

struct Group {
  std::string name;
  std::vector<Row> rows;
  bool paper_only = false;
};

/// The one list of settings. The command line, --config, the model file and `dren info` all follow it.
const std::vector<Group>& groups() {
  using S = Settings;
  static const std::vector<Group> table = {
      {"Model",
       {{"recipe", &S::recipe, "anchored|paper", "This project's recipe, or the paper's"},
        {"backbone", &S::backbone, "resnet18|resnet50", "The trunk"},
        {"weights", &S::weights, "FILE|HUB_ID", "The trunk's weights, or 'random'; by default timm/BACKBONE.tv_in1k"},
        {"dim", &S::dim, "N", "Dimensions of the map", 1, 256}}},
      {"Data",
       {{"fold", &S::fold, "N|none", "Test on this sample of KTH-TIPS-2b, split of DTD, or fifth of other data", 1,
         1000},
        {"test-fraction", &S::test_fraction, "X|auto", "The share held out; auto takes the data's own split, or 0.2", 0,
         0.9},
        {"group-by", &S::group_by, "REGEX", "Images whose paths give the same match stay on one side of a split"},
        {"skip-bad", &S::skip_bad, "", "Go on without the files that cannot be read"},
        {"size", &S::size, "N", "The side of the square that the trunk sees, in pixels", 32, 1024},
        {"views", &S::views, "N|fresh", "The test view and N - 1 cached random ones, or new ones each epoch", 1, 1000},
        {"fit", &S::fit, "crop|whole", "Show the trunk an image's centre, or all of it"}}},
      {"Training",
       {{"lambda", &S::lambda, "X", "The divergence's share of the loss; the rest is cross-entropy", 0, 1},
        {"divergence", &S::divergence, "kl|renyi|wasserstein", "Between the neighbourhoods of features and map"},
        {"alpha", &S::alpha, "X", "The order of the Renyi divergence", 0.01, 100},
        {"perplexity", &S::perplexity, "X", "About how many neighbours count as near", 1, 1e4},
        {"nu", &S::nu, "X", "Degrees of freedom of the map's Student-t kernel", 0.01, 1e3},
        {"epochs", &S::epochs, "N|auto", "Passes over the training set", 1, 1e5},
        {"batch", &S::batch, "N", "Samples in a step", 2, 8192},
        {"rate", &S::rate, "X", "Adam's learning rate", 1e-9, 1e9},
        {"seed", &S::seed, "N", "Decides the split, the views and the first weights", 0, 0x1p53}}},
      {"The paper's recipe",
       {{"encoder", &S::encoder, "", "Without it, the features themselves are classified"},
        {"finetune", &S::finetune, "", "Train the trunk too, on fresh views"},
        {"trunk-rate", &S::trunk_rate, "X", "The trunk's learning rate in a fine-tune", 1e-9, 1e9},
        {"histogram", &S::histogram, "", "Add local histograms to the features (HistRes)"},
        {"bins", &S::bins, "N", "Bins of each histogram", 1, 512},
        {"histogram-window", &S::histogram_window, "N", "The side of a histogram's window", 1, 256},
        {"histogram-stride", &S::histogram_stride, "N", "The distance between windows", 1, 256},
        {"histogram-padding", &S::histogram_padding, "N", "Padding around the map", 0, 128},
        {"histogram-stage", &S::histogram_stage, "N", "The trunk's stage that the histograms read", 1, 4},
        {"normalise-bins", &S::normalise_bins, "", "Each value's votes sum to 1 over the bins"},
        {"sum-votes", &S::sum_votes, "", "Sum the votes in a window instead of averaging them"},
        {"pooled-half", &S::pooled_half, "", "Keep the global average beside the histograms"}},
       true}};
  return table;
}

const Row& row_named(const std::string& name) {
  for (const Group& group : groups()) {
    const auto row = std::ranges::find(group.rows, name, &Row::name);
    if (row != group.rows.end()) return *row;
  }
  throw InputError(text("--", name, ": there is no such setting"));
}

std::string written(const Row& /*row*/, bool value) { return value ? "true" : "false"; }
std::string written(const Row& /*row*/, const std::string& value) { return value; }

template <class Number>
std::string written(const Row& row, Number value) {
  if (!row.word().empty() && value == row.low - 1) return row.word();
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string value_of(const Row& row, const Settings& settings) {
  return std::visit([&](auto member) { return written(row, settings.*member); }, row.member);
}

void read(const Row& row, const std::string& given, std::string& value) {
  const bool is_choice = row.value_name.front() >= 'a';
  const bool listed =
      given.find('|') == std::string::npos && ("|" + row.value_name + "|").find("|" + given + "|") != std::string::npos;
  require(!is_choice || listed, "--", row.name, ": '", given, "' is not one of ", row.value_name);
  value = given;
}

void read(const Row& row, const std::string& given, bool& value) {
  require(given == "true" || given == "false", "--", row.name, ": '", given, "' is neither true nor false");
  value = given == "true";
}

template <class Number>
void read(const Row& row, const std::string& given, Number& value) {
  if (!given.empty() && given == row.word()) {
    value = row.low - 1;
    return;
  }
  const char* end = given.data() + given.size();
  const auto [stop, error] = std::from_chars(given.data(), end, value);
  require(error == std::errc() && stop == end, "--", row.name, ": '", given, "' is not a ",
          std::is_integral_v<Number> ? "whole number" : "number");
  require(value >= row.low && value <= row.high, "--", row.name, ": ", given, " is not between ", row.low, " and ",
          row.high);
}

void set(const Row& row, const std::string& given, Settings& settings) {
  std::visit([&](auto member) { read(row, given, settings.*member); }, row.member);
}

}  // namespace

int64_t Settings::held_views() const {
  // The anchored recipe's gate is fitted in one go, so it has no epochs to draw fresh views for.
  if (views == fresh_views) return draws_views() ? 1 : 4;
  return views;
}

Settings Settings::paper() {
  Settings settings;
  settings.recipe = "paper";
  settings.perplexity = 30;
  settings.fit = "crop";
  settings.epochs = 30;
  return settings;
}

Settings Settings::parse(const SettingsText& given) {
  const auto says = [&](const char* name, const char* value) {
    return given.contains(name) && given.at(name) == value;
  };
  const bool implies_paper = says("finetune", "true") || says("histogram", "true") || says("encoder", "false");
  Settings settings = says("recipe", "paper") || implies_paper ? paper() : Settings();
  if (says("finetune", "true")) settings.views = fresh_views;
  if (says("encoder", "false")) settings.lambda = 0;
  for (const auto& [name, value] : given) set(row_named(name), value, settings);
  settings.check();
  return settings;
}

SettingsText Settings::to_text() const {
  SettingsText values;
  for (const Group& group : groups()) {
    if (group.paper_only && recipe != "paper") continue;
    for (const Row& row : group.rows) values[row.name] = value_of(row, *this);
  }
  return values;
}

void Settings::check() const {
  Settings scratch;
  for (const Group& group : groups()) {
    for (const Row& row : group.rows) {
      set(row, value_of(row, *this), scratch);
      require(!group.paper_only || recipe == "paper" || value_of(row, *this) == value_of(row, {}), "--", row.name,
              ": only --recipe paper has this setting");
    }
  }
  require(encoder || lambda == 0, "--lambda: with --no-encoder there is no map to regulate, so it must be 0");
  require(!finetune || views == fresh_views, "--views: a fine-tune always draws fresh views");
}

std::vector<SettingOption> setting_options(const Settings& defaults) {
  std::vector<SettingOption> options;
  for (const Group& group : groups()) {
    for (const Row& row : group.rows) {
      const std::string usual = value_of(row, defaults);
      const std::string papers = value_of(row, Settings::paper());
      std::string help = row.help;
      if (!usual.empty())
        help += " [" + usual + (papers == usual || row.name == "recipe" ? "]" : "; paper: " + papers + "]");
      options.push_back({row.name, row.value_name, group.name, help});
    }
  }
  return options;
}

}  // namespace dren
