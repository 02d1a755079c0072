#include <dren/data/image.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/recipe.h>

#include <algorithm>
#include <charconv>

namespace dren {
namespace {

template <class Table, class Name>
std::vector<std::string> names_in(std::vector<std::string> names, const Table& table, Name name) {
  for (const auto& row : table) names.push_back(std::invoke(name, row));
  return names;
}

void add_group(std::vector<Setting>& all, const std::string& group, const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) all.emplace_back(setting).group = group;
}

std::vector<Setting> shared_settings() {
  using S = Settings;
  std::vector<Setting> all;
  add_group(all, "Model",
            {Setting::of_choice("recipe", &S::recipe, names_in({}, recipes(), &Recipe::name),
                                "The paper's, or this project's"),
             Setting::of_choice("backbone", &S::backbone, names_in({S::follows_weights}, backbones(), &Backbone::name),
                                "The trunk; auto follows --weights, or is resnet18"),
             Setting::of_text("weights", &S::weights, "FILE|HUB_ID",
                              "The trunk's weights, or 'random'; by default downloaded"),
             Setting::of_number("dim", &S::dim, 1, 256, "Dimensions of the map")});
  add_group(all, "Data",
            {Setting::of_number("fold", &S::fold, 1, 1000, "Test on this official fold, or on this fifth of other data",
                                {"none", 0}),
             Setting::of_number("test-fraction", &S::test_fraction, 0, 0.9,
                                "The share held out; auto takes the data's own split, or 0.2",
                                {"auto", S::auto_test_fraction}),
             Setting::of_text("group-by", &S::group_by, "REGEX",
                              "Images whose paths give the same match stay on one side of a split"),
             Setting::of_switch("skip-bad", &S::skip_bad, "Go on without the files that cannot be read"),
             Setting::of_text("bands", &S::bands, "1,2,3", "The one or three bands, or pages, to show of each image"),
             Setting::of_text("range", &S::range, "LOW,HIGH",
                              "Black and white in images of more than 8 bits; by default what they span"),
             Setting::of_number("size", &S::size, 32, 1024, "The side of the square that the trunk sees, in pixels"),
             Setting::of_number("views", &S::views, 1, 1000,
                                "The test view and N - 1 cached random ones, or new ones each epoch",
                                {"fresh", S::fresh_views}),
             Setting::of_choice("fit", &S::fit, {"crop", "whole"}, "Show the trunk an image's centre, or all of it")});
  add_group(
      all, "Training",
      {Setting::of_number("lambda", &S::lambda, 0, 1, "The divergence's share of the loss; the rest is cross-entropy"),
       Setting::of_choice("divergence", &S::divergence, {"kl", "renyi", "wasserstein"},
                          "Between the neighbourhoods of features and map"),
       Setting::of_number("alpha", &S::alpha, 0.01, 100, "The order of the Renyi divergence"),
       Setting::of_number("perplexity", &S::perplexity, 1, 1e4, "About how many neighbours count as near"),
       Setting::of_number("nu", &S::nu, 0.01, 1e3, "Degrees of freedom of the map's Student-t kernel"),
       Setting::of_number("epochs", &S::epochs, 1, 1e5, "Passes over the training set", {"auto", 0}),
       Setting::of_number("batch", &S::batch, 2, 8192, "Samples in a step"),
       Setting::of_number("rate", &S::rate, 1e-9, 1e9, "Adam's learning rate"),
       Setting::of_number("seed", &S::seed, 0, 0x1p53, "Decides the split, the views and the first weights")});
  return all;
}

}  // namespace

Setting Setting::of_switch(const std::string& name, bool Settings::* member, const std::string& help) {
  const auto set = [=](Settings& settings, const std::string& value) {
    require(value == "true" || value == "false", "--", name, ": '", value, "' is neither true nor false");
    settings.*member = value == "true";
  };
  return {name, "", help, [=](const Settings& settings) { return settings.*member ? "true" : "false"; }, set};
}

Setting Setting::of_text(const std::string& name, std::string Settings::* member, const std::string& value_name,
                         const std::string& help) {
  return {name, value_name, help, member,
          [=](Settings& settings, const std::string& value) { settings.*member = value; }};
}

Setting Setting::of_choice(const std::string& name, std::string Settings::* member,
                           const std::vector<std::string>& choices, const std::string& help) {
  std::string listed;
  for (const std::string& choice : choices) listed += (listed.empty() ? "" : "|") + choice;
  const auto set = [=](Settings& settings, const std::string& value) {
    require(std::ranges::count(choices, value) > 0, "--", name, ": '", value, "' is not one of ", listed);
    settings.*member = value;
  };
  return {name, listed, help, member, set};
}

template <class Number>
Setting Setting::of_number(const std::string& name, Number Settings::* member, double low, double high,
                           const std::string& help, const NamedValue& named) {
  constexpr bool is_whole = std::is_integral_v<Number>;
  const bool has_word = !named.word.empty();
  const auto get = [=](const Settings& settings) {
    return has_word && settings.*member == named.value ? named.word : shortest(settings.*member);
  };
  const auto set = [=](Settings& settings, const std::string& value) {
    Number& number = settings.*member;
    if (has_word && value == named.word) {
      number = named.value;
      return;
    }
    const char* end = value.data() + value.size();
    const auto [stop, error] = std::from_chars(value.data(), end, number);
    require(error == std::errc() && stop == end, "--", name, ": '", value, "' is not a ",
            is_whole ? "whole number" : "number");
    require(number >= low && number <= high, "--", name, ": ", value, " is not between ", low, " and ", high);
  };
  return {name, text(is_whole ? "N" : "X", has_word ? "|" : "", named.word), help, get, set};
}

template Setting Setting::of_number(const std::string&, int64_t Settings::*, double, double, const std::string&,
                                    const NamedValue&);
template Setting Setting::of_number(const std::string&, double Settings::*, double, double, const std::string&,
                                    const NamedValue&);

std::vector<Setting> all_settings() {
  std::vector<Setting> all = shared_settings();
  for (const Recipe* recipe : recipes()) add_group(all, recipe->title, recipe->settings);
  return all;
}

Settings Settings::paper() { return parse({{"recipe", paper_recipe().name}}); }

Settings Settings::parse(const SettingsText& given) {
  std::optional<Settings> implied;
  for (const Recipe* recipe : recipes()) implied = implied ? implied : recipe->defaults(given);
  Settings settings = implied.value_or(Settings());
  const std::vector<Setting> all = all_settings();
  for (const auto& [name, value] : given) {
    const auto setting = std::ranges::find(all, name, &Setting::name);
    require(setting != all.end(), "--", name, ": there is no such setting");
    setting->set(settings, value);
  }
  settings.check();
  return settings;
}

SettingsText Settings::to_text() const {
  SettingsText values;
  for (const auto& settings : {shared_settings(), recipe_of(*this).settings}) {
    for (const Setting& setting : settings) values[setting.name] = setting.get(*this);
  }
  return values;
}

void Settings::check() const {
  Settings scratch;
  for (const Setting& setting : all_settings()) setting.set(scratch, setting.get(*this));
  for (const Recipe* other : recipes()) {
    for (const Setting& setting : other->settings) {
      require(other->name == recipe || setting.get(*this) == setting.get({}), "--", setting.name, ": only --recipe ",
              other->name, " has this setting");
    }
  }
  if (!bands.empty()) parse_bands(bands);
  if (!range.empty()) parse_range(range);
  require(encoder || lambda == 0, "--lambda: with --no-encoder there is no map to regulate, so it must be 0");
  require(!finetune || views == fresh_views, "--views: a fine-tune always draws fresh views");
}

}  // namespace dren
