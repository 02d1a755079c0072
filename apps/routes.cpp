#include <dren/apps/routes.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <unordered_map>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// The last folder and the name.
constexpr int64_t names_kept = 2;

bool is_name(const fs::path& part) { return !part.empty() && part != "/" && part != "." && part != ".."; }

int64_t name_count(const fs::path& path) { return std::ranges::count_if(path, is_name); }

bool is_outside(const fs::path& path) {
  return path.is_absolute() || (!path.empty() && *path.lexically_normal().begin() == "..");
}

fs::path last_names(const fs::path& path, int64_t count) {
  const fs::path normal = path.lexically_normal();
  fs::path end;
  for (int64_t left = name_count(normal); const fs::path& part : normal) {
    if (is_name(part) && left-- <= count) end /= part;
  }
  return end;
}

fs::path shown(const fs::path& path) { return is_outside(path) ? last_names(path, names_kept) : path; }

/// Links are not followed, since a browser does not follow them in an address.
fs::path whole(const fs::path& path) { return (fs::current_path() / path).lexically_normal(); }

/// Empty if it takes more than `most` names, or passes through the root, which would make it an absolute path.
fs::path route(const fs::path& from, const fs::path& to, int64_t most) {
  const fs::path way = to.lexically_relative(from);
  return name_count(way) <= std::min(most, name_count(to) - 1) ? way : fs::path();
}

void shorten_paths(std::vector<Report::Point>& points, const std::vector<Item>& items) {
  std::vector<int32_t> unsettled = rows_where(std::ssize(items), [&](int32_t i) { return is_outside(items[i].path); });
  for (int64_t count = names_kept; !unsettled.empty(); ++count) {
    // --labels finds a file by the end of its path, whatever the case. An end that two files share has no owner.
    std::unordered_map<std::string, std::string_view> owners;
    for (const Item& item : items) {
      const auto owner = owners.try_emplace(lower_case(last_names(item.path, count).string()), item.path).first;
      if (owner->second != item.path) owner->second = {};
    }
    std::erase_if(unsettled, [&](int32_t i) {
      points[i].path = last_names(items[i].path, count);
      return !owners[lower_case(points[i].path)].empty() || count >= name_count(items[i].path);
    });
  }
}

/// The settings that have to be named. One may change another's default, so each is tried without.
SettingsText needed(Settings settings) {
  // A file of weights says which backbone it is for.
  settings.weights = weights_source(settings);
  if (settings.weights != "random" || &backbone_named(settings.backbone) == &backbone_named(Settings().backbone)) {
    settings.backbone = Settings::follows_weights;
  }
  if (settings.weights == weights_source({})) settings.weights.clear();
  SettingsText given = settings.to_text();
  for (const auto& [name, value] : settings.to_text()) {
    given.erase(name);
    try {
      if (Settings::parse(given) != settings) given[name] = value;
    } catch (const InputError&) {
      given[name] = value;
    }
  }
  return given;
}

}  // namespace

void locate_points(Report& report, const Dataset& data, const fs::path& page_folder) {
  for (int64_t i = 0; i < data.size(); ++i) report.points[i].path = data.items[i].path;
  shorten_paths(report.points, data.items);
  if (page_folder.empty() || data.is_table()) return;

  const fs::path from = whole(page_folder), root = whole(data.root);
  const int64_t root_names = name_count(shown(data.root));
  std::unordered_map<std::string, std::string> routes;
  for (int64_t i = 0; i < data.size(); ++i) {
    const auto [known, is_new] = routes.try_emplace(fs::path(data.items[i].path).parent_path());
    if (is_new) {
      const fs::path folder = known->first;
      const int64_t most = is_outside(folder) ? names_kept - 1 : root_names + name_count(folder);
      known->second = route(from, (root / folder).lexically_normal(), most);
    }
    report.points[i].folder = known->second;
  }
}

Report::Retraining retraining_for(const std::string& data, const DatasetOptions& reading, const Settings& settings,
                                  const std::vector<std::string>& more, const fs::path& page_folder) {
  const auto file = [&](const std::string& path) -> Report::Retraining::Word {
    if (!fs::exists(path) && !is_outside(path)) return {path};  // A name, as in --weights random.
    return {shown(path), route(whole(page_folder), whole(path), name_count(shown(path)))};
  };
  Report::Retraining how = {{file(data)}};
  const auto add = [&](std::string_view name, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) how.words.push_back({text("--", name, '=', value)});
    }
  };
  const SettingsText given = needed(settings);
  for (const Setting& setting : all_settings()) {
    if (!given.contains(setting.name)) continue;
    const std::string& value = given.at(setting.name);
    if (setting.name == "weights") {
      how.words.insert(how.words.end(), {{"--weights"}, file(value)});
    } else if (setting.value_name.empty()) {
      how.words.push_back({(value == "true" ? "--" : "--no-") + setting.name});
    } else {
      add(setting.name, {value});
    }
  }
  add("label-by", {reading.label_by});
  add("exclude", reading.exclude);
  add("encoding", {reading.encoding});
  add("path-column", {reading.path_column});
  add("label-column", {reading.label_column});
  add("group-column", {reading.group_column});
  add("feature-column", reading.feature_columns);
  add("ignore-column", reading.ignore_columns);
  for (const std::string& word : more) how.words.push_back({word});

  for (const auto& [heading, named] : {std::pair(&how.path_heading, reading.path_column),
                                       {&how.label_heading, reading.label_column},
                                       {&how.group_heading, reading.group_column}}) {
    if (!named.empty() && named != "none") *heading = named;
  }
  return how;
}

}  // namespace dren
