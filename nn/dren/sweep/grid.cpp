#include <dren/data/csv.h>
#include <dren/nn/dren/recipe.h>
#include <dren/nn/dren/sweep/grid.h>

#include <algorithm>
#include <set>

namespace dren {
namespace {

std::vector<std::string> usual_methods(const SettingsText& given, const Settings& common, const Dataset& data) {
  std::vector<std::string> methods = recipe_of(common).methods;
  if (given.contains("histogram") || data.is_table()) std::erase(methods, common.histogram ? "resnet" : "histres");
  methods.emplace_back("tsne");
  return methods;
}

std::vector<int64_t> usual_folds(const Dataset& data) {
  const bool own_split = std::ranges::count(data.items, Split::test, &Item::split) > 0;
  if (own_split && data.official_folds == 0) return {0};
  std::vector<int64_t> folds;
  for (int fold = 1; fold <= data.folds(); ++fold) folds.push_back(fold);
  return folds;
}

void fill_in(Grid& grid, const SettingsText& given, const Settings& common, const Dataset& data) {
  const auto fill = [&]<class Value>(std::vector<Value>& list, const std::string& setting, const Value& named,
                                     const std::vector<Value>& usual) {
    require(list.empty() || !given.contains(setting), "--", setting, ": give either this or --", setting, "s");
    if (list.empty()) list = given.contains(setting) ? std::vector{named} : usual;
  };
  fill(grid.dims, "dim", common.dim, {2, 3, 4, 8, 16});
  fill(grid.divergences, "divergence", common.divergence, {"kl"});
  fill(grid.lambdas, "lambda", common.lambda, {0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1});
  fill(grid.folds, "fold", common.fold, given.contains("test-fraction") ? std::vector<int64_t>{0} : usual_folds(data));
  if (grid.methods.empty()) grid.methods = usual_methods(given, common, data);
}

void check(const Grid& grid, const Settings& common, const Dataset& data) {
  for (const std::string& method : grid.methods) {
    require(std::ranges::count(recipe_of(common).methods, method) > 0 || method == "tsne", "--methods: '", method,
            "' is not tsne, or resnet or histres under --recipe paper, or anchored under --recipe anchored");
  }
  for (const int64_t dim : grid.dims) require(dim >= 1, "--dims: ", dim, " is not at least 1");
  for (const double lambda : grid.lambdas) require(lambda >= 0 && lambda <= 1, "--lambdas: ", lambda, " is not in 0-1");
  for (const std::string& name : grid.divergences) require(!name.empty(), "--divergences: a name is empty");
  for (const int64_t fold : grid.folds) {
    require((fold >= 1 && fold <= data.folds()) || grid.folds == std::vector<int64_t>{0}, "--folds: ", fold,
            " is not between 1 and ", data.folds());
  }
}

void add_trials(const std::string& method, int64_t fold, const Grid& grid, std::set<Trial>& trials) {
  for (const int64_t dim : grid.dims) {
    for (const std::string& divergence : grid.divergences) {
      for (const double lambda : grid.lambdas) {
        trials.insert(method == "tsne" ? Trial{method, dim, "", 0, fold}
                                       : Trial{method, dim, divergence, lambda, fold});
      }
    }
  }
}

}  // namespace

std::string Trial::name() const {
  const std::string loss = has_encoder() ? text("-", divergence, "-", CsvWriter().number(lambda).bytes()) : "";
  return text(method, dim > 0 ? text("-d", dim) : "-no-encoder", loss, "-fold", fold);
}

Settings Trial::settings(Settings common) const {
  common.fold = fold;
  common.histogram = method == "histres";
  common.encoder = dim > 0;
  common.lambda = lambda;
  if (dim > 0) common.dim = dim;
  if (has_encoder()) common.divergence = divergence;
  return common;
}

Settings common_settings(SettingsText given, const Dataset& data) {
  given.try_emplace("recipe", "paper");
  if (data.layout == Layout::dtd && (!given.contains("weights") || given.at("weights") == "random"))
    given.try_emplace("backbone", "resnet50");
  Settings common = Settings::parse(given);
  require(!common.finetune, "--finetune: a sweep's runs share one frozen trunk; use `dren train` to fine-tune");
  return common;
}

std::vector<Trial> list_trials(Grid grid, const SettingsText& given, const Dataset& data) {
  const Settings common = common_settings(given, data);
  fill_in(grid, given, common, data);
  check(grid, common, data);
  require(common.test_fraction != 0,
          "--test-fraction: a sweep compares test accuracies, and with 0 the test set has no labelled sample");
  std::set<Trial> trials;
  for (const int64_t fold : grid.folds) {
    for (const std::string& method : grid.methods) {
      if (method == "resnet" || method == "histres") trials.insert({.method = method, .fold = fold});
      if (common.encoder) add_trials(method, fold, grid, trials);
    }
  }
  require(!trials.empty(), "--no-encoder: this leaves nothing to run");
  for (const Trial& trial : trials) trial.settings(common).check();
  return {trials.begin(), trials.end()};
}

}  // namespace dren
