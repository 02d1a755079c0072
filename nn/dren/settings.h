#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace dren {

/// Values by option name, such as {"dim", "3"}: the form in which command lines, configuration files and model files
/// hold settings.
using SettingsText = std::map<std::string, std::string>;

/// All that decides what a run learns. The defaults are the anchored recipe's; `Settings::paper()` has the paper's.
/// `setting_options()` explains each member.
struct Settings {
  static constexpr int64_t fresh_views = 0;
  static constexpr double auto_test_fraction = -1;

  std::string recipe = "anchored";
  std::string backbone = "resnet18";
  std::string weights;
  int64_t dim = 2;

  double lambda = 0.5;
  std::string divergence = "kl";
  double alpha = 0.5;
  double perplexity = 10;
  double nu = 1;

  int64_t fold = 0;  ///< From 1, or 0 for none.
  double test_fraction = auto_test_fraction;
  std::string group_by;
  bool skip_bad = false;

  int64_t size = 224;
  std::string fit = "whole";
  int64_t views = 1;

  int64_t epochs = 0;  ///< 0 leaves it to the recipe.
  int64_t batch = 128;
  double rate = 0.01;
  int64_t seed = 0;

  // The rest belong to the paper's recipe.
  bool encoder = true;
  bool finetune = false;
  double trunk_rate = 1e-4;
  bool histogram = false;
  int64_t bins = 16;
  int64_t histogram_window = 4;
  int64_t histogram_stride = 2;
  int64_t histogram_padding = 0;
  int64_t histogram_stage = 4;
  bool normalise_bins = true;
  bool sum_votes = false;
  bool pooled_half = true;

  static Settings paper();

  /// Whether training draws new views in each epoch, and how many views of each image are computed before it starts.
  bool draws_views() const { return views == fresh_views && recipe == "paper"; }
  int64_t held_views() const;

  /// The defaults of the recipe that `given` names or implies, changed as it says, and checked.
  static Settings parse(const SettingsText& given);
  /// Every setting that its recipe has. Parsing it gives these settings again.
  SettingsText to_text() const;

  /// Throws InputError, naming the option, for a value out of range or settings that contradict each other.
  void check() const;

  bool operator==(const Settings&) const = default;
};

/// One setting as a user meets it.
struct SettingOption {
  std::string name;        ///< "test-fraction"
  std::string value_name;  ///< "X", "kl|renyi|wasserstein", or empty for a switch, whose values are "true" and "false".
  std::string group;
  std::string help;
};

/// Every setting, in the order in which to show them, with its value in `defaults` at the end of its help.
std::vector<SettingOption> setting_options(const Settings& defaults = {});

}  // namespace dren
