#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace dren {

/// Values by option name, such as {"dim", "3"}: the form in which command lines, configuration files and model files
/// hold settings.
using SettingsText = std::map<std::string, std::string>;

/// All that decides what a run learns. The defaults are the anchored recipe's; `Settings::paper()` has the paper's.
/// `all_settings()` explains each member.
struct Settings {
  static constexpr int64_t fresh_views = 0;
  static constexpr double auto_test_fraction = -1;
  static constexpr const char* follows_weights = "auto";

  std::string recipe = "anchored";
  std::string backbone = follows_weights;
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
  std::string bands;  ///< Empty, or as parse_bands() takes it.
  std::string range;  ///< Empty, or as parse_range() takes it.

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

  /// The defaults of the recipe that `given` names or implies, changed as it says, and checked.
  static Settings parse(const SettingsText& given);
  /// Every setting that its recipe has. Parsing it gives these settings again.
  SettingsText to_text() const;

  /// Throws InputError, naming the option, for a value out of range or settings that contradict each other.
  void check() const;

  bool operator==(const Settings&) const = default;
};

/// A word that stands for a number outside a setting's range, such as "auto".
struct NamedValue {
  std::string word;
  double value = 0;
};

/// One member of Settings as a user meets it. The command line, --config, the model file and `dren info` all go by it.
struct Setting {
  std::string name;        ///< "test-fraction"
  std::string value_name;  ///< "X", "kl|renyi", or empty for a switch, whose values are "true" and "false".
  std::string help;
  std::function<std::string(const Settings&)> get;
  /// Throws InputError, naming the option.
  std::function<void(Settings&, const std::string& value)> set;
  std::string group;  ///< Its heading in the help.

  static Setting of_switch(const std::string& name, bool Settings::* member, const std::string& help);
  static Setting of_text(const std::string& name, std::string Settings::* member, const std::string& value_name,
                         const std::string& help);
  static Setting of_choice(const std::string& name, std::string Settings::* member,
                           const std::vector<std::string>& choices, const std::string& help);
  /// `Number` is int64_t or double.
  template <class Number>
  static Setting of_number(const std::string& name, Number Settings::* member, double low, double high,
                           const std::string& help, const NamedValue& named = {});
};

/// Those of every recipe, in the order in which to show them.
std::vector<Setting> all_settings();

}  // namespace dren
