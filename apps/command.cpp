#include <dren/apps/command.h>
#include <dren/apps/terminal.h>
#include <dren/data/strings.h>
#include <dren/engine/device.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/recipe.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <iostream>

namespace dren {
namespace {

/// What follows the equals sign, without any comment. A quoted value ends at the first such quote that has nothing but
/// a comment after it.
std::string_view config_value(std::string_view rest) {
  if (rest.starts_with('\'') || rest.starts_with('"')) {
    for (size_t end = 0; (end = rest.find(rest.front(), end + 1)) != rest.npos;) {
      const std::string_view after = trimmed(rest.substr(end + 1));
      if (after.empty() || after.starts_with('#')) return rest.substr(1, end - 1);
    }
  }
  return trimmed(rest.substr(0, std::min(rest.find(" #"), rest.find("\t#"))));
}

/// A setting's help, with its default, and any other that another recipe has.
std::string help_of(const Setting& setting, const Settings& defaults) {
  const std::string usual = setting.get(defaults);
  std::string values = usual;
  for (const Recipe* recipe : recipes()) {
    const std::string own = setting.get(recipe->defaults({{"recipe", recipe->name}}).value_or(defaults));
    if (own != usual && setting.name != "recipe") values += text("; ", recipe->name, ": ", own);
  }
  return values.empty() ? setting.help : text(setting.help, " [", values, "]");
}

/// Lines of `name = value`, also as Windows editors save them and with underscores in the names. CLI11's own reader
/// would take the brackets and signs of a regular expression for its own syntax.
struct ConfigFormat : CLI::ConfigBase {
  explicit ConfigFormat(const CLI::App& app) : app(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    const std::string content(std::istreambuf_iterator<char>(input), {});
    require(content.find('\0') == std::string::npos, "--config: the file is not UTF-8 text");
    std::istringstream lines(content.substr(content.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    std::vector<CLI::ConfigItem> items;
    for (std::string whole; std::getline(lines, whole);) {
      const std::string_view line = trimmed(whole);
      if (line.empty() || line.starts_with('#')) continue;
      const size_t equals = line.find('=');
      std::string name(trimmed(line.substr(0, equals)));
      std::ranges::replace(name, '_', '-');
      const CLI::Option* option = app.get_option_no_throw("--" + name);
      require(option != nullptr, "--config: '", name, "' is not an option of '", app.get_name(), "'");
      const std::string value(equals == line.npos ? "true" : config_value(trimmed(line.substr(equals + 1))));
      const auto earlier = std::ranges::find(items, name, &CLI::ConfigItem::name);
      if (earlier != items.end() && option->get_expected_max() > 1) {
        earlier->inputs.push_back(value);
      } else {
        items.push_back({.name = name, .inputs = {value}});
      }
    }
    return items;
  }

  const CLI::App& app;
};

template <class Value>
CLI::Option* add(CLI::App& app, const std::string& name, Value& value, const std::string& help) {
  const size_t space = std::min(name.find(' '), name.size());
  CLI::Option* option = app.add_option(name.substr(0, space), value, help);
  if constexpr (std::is_scalar_v<Value>) option->description(text(help, " [", value, "]"));
  constexpr bool is_list = !std::is_scalar_v<Value> && !std::is_same_v<Value, std::string>;
  if (is_list && name.starts_with("-")) option->delimiter(',');
  return option->type_name(space < name.size() ? name.substr(space + 1) : "");
}

}  // namespace

struct Command::Parser {
  CLI::App app;
  std::vector<std::string> arguments;
  std::string examples;
  std::string device = "auto";
  std::string precision = "fast";
  int threads = 0;
  std::string cache;
  bool caches = false;
  std::string bands, range;
};

Command::Command(const std::string& name, const std::string& summary, std::vector<std::string> arguments)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.name("dren " + name)->description(summary);
  parser_->app.get_formatter()->column_width(38);
  parser_->arguments = std::move(arguments);
}

Command::~Command() = default;

template <class Value>
void Command::option(const std::string& name, Value& value, const std::string& help) {
  add(parser_->app, name, value, help);
}

template <class Value>
void Command::required(const std::string& name, Value& value, const std::string& help) {
  add(parser_->app, name, value, help)->required();
}

template void Command::option(const std::string&, std::string&, const std::string&);
template void Command::option(const std::string&, int64_t&, const std::string&);
template void Command::option(const std::string&, double&, const std::string&);
template void Command::option(const std::string&, std::vector<std::string>&, const std::string&);
template void Command::option(const std::string&, std::vector<int64_t>&, const std::string&);
template void Command::option(const std::string&, std::vector<double>&, const std::string&);
template void Command::required(const std::string&, std::string&, const std::string&);
template void Command::required(const std::string&, std::vector<std::string>&, const std::string&);

void Command::repeated(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  add(parser_->app, name, values, help)->delimiter('\0')->allow_extra_args(false);
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  parser_->app.add_flag(name, value, help);
}

void Command::example(const std::string& line) { parser_->examples += "\n  " + line; }

void Command::settings(SettingsText& given, const Settings& defaults, const std::set<std::string>& unlisted) {
  CLI::App& app = parser_->app;
  app.set_config("--config", "", "Options as lines of 'name = value'; the command line overrides them")
      ->type_name("FILE");
  app.config_formatter(std::make_shared<ConfigFormat>(app));
  for (const Setting& setting : all_settings()) {
    const std::string& name = setting.name;
    const std::string help = help_of(setting, defaults);
    const auto turn = [&given, name](int64_t count) { given[name] = count > 0 ? "true" : "false"; };
    const auto set = [&given, name](const std::string& value) { given[name] = value; };
    CLI::Option* option =
        setting.value_name.empty()
            ? app.add_flag_function(text("--", name, ",!--no-", name), turn, help)
            : app.add_option_function<std::string>("--" + name, set, help)->type_name(setting.value_name);
    option->group(unlisted.contains(name) ? "" : setting.group);
  }
}

void Command::reads_data(DatasetOptions& options) {
  CLI::App& app = parser_->app;
  const auto add = [&](const char* name, const char* value_name, auto& value, const char* help) {
    // One value each time, and whole, since commas and brackets belong to headings and regular expressions.
    app.add_option(name, value, help)->type_name(value_name)->allow_extra_args(false)->group("Reading the data");
  };
  add("--labels", "FILE", options.labels, "A list whose labels replace those of the images or rows that it names");
  add("--label-by", "REGEX", options.label_by, "What it captures in a file's name or path is the label");
  if (app.get_option_no_throw("--group-by") == nullptr) {
    add("--group-by", "REGEX", options.group_by, "What it captures in a file's name or path is the group");
  }
  add("--exclude", "REGEX", options.exclude, "Pass over the files or rows that match");
  add("--path-column", "NAME", options.path_column, "The column that names the images");
  add("--label-column", "NAME|none", options.label_column, "The column of labels");
  add("--group-column", "NAME|none", options.group_column, "The column of groups, such as patients");
  add("--feature-column", "NAME", options.feature_columns, "A column that is a feature, whatever it looks like");
  add("--ignore-column", "NAME", options.ignore_columns, "A column that plays no part");
  add("--encoding", "NAME", options.encoding, "Of text that is not UTF-8, as iconv names it");
}

void Command::shows_columns(std::vector<std::string>& headings) {
  repeated("--show-column NAME", headings, "A column of your own to put in the page, which else holds none");
}

void Command::computes() {
  CLI::App& app = parser_->app;
  app.add_option("--device", parser_->device, "auto takes a GPU for work that repays its start [auto]")
      ->type_name("auto|cpu|cuda");
  app.add_option("--threads", parser_->threads, "By default, all that this process may use")->type_name("N");
  app.add_option("--precision", parser_->precision,
                 "Of the frozen trunk, and of training on a GPU; within 1% of each other [fast]")
      ->type_name("fast|exact");
}

void Command::caches() {
  parser_->caches = true;
  parser_->app.add_option("--cache", parser_->cache, "The feature cache [~/.cache/dren/features]")->type_name("DIR");
}

void Command::runs_model() {
  option("--bands 1,2,3", parser_->bands, "The bands or pages to show, in place of the model's");
  option("--range LOW,HIGH", parser_->range, "Black and white in images of more than 8 bits, in place of the model's");
  computes();
  caches();
}

void Command::parse() {
  CLI::App& app = parser_->app;
  app.footer("Examples:" + parser_->examples);
  app.allow_extras();  // CLI11 would list them backwards.
  std::ranges::reverse(parser_->arguments);
  try {
    app.parse(parser_->arguments);
  } catch (const CLI::CallForHelp&) {
    std::string help = app.help();
    // CLI11 marks each negative switch in this way.
    for (size_t at = 0; (at = help.find("{false}")) != std::string::npos;) help.replace(at, 7, 7, ' ');
    std::cout << help;
    throw HelpShown();
  } catch (const CLI::ParseError& error) {
    throw InputError(text(error.what(), "; see '", app.get_name(), " --help'"));
  }
  for (const std::string& extra : app.remaining()) {
    require(extra == "--", extra, ": '", app.get_name(), "' takes no such argument; see '", app.get_name(), " --help'");
  }
  const std::string& precision = parser_->precision;
  require(precision == "fast" || precision == "exact", "--precision: '", precision, "' is not one of fast|exact");
  set_thread_count(parser_->threads);
}

std::filesystem::path Command::config_file() const { return parser_->app.get_config_ptr()->as<std::string>(); }

std::filesystem::path Command::cache_folder() const {
  return parser_->cache.empty() ? default_cache_folder().string() : parser_->cache;
}

Model Command::model(const std::filesystem::path& run, const Resources& resources) const {
  return Model::load(run, resources).reading(parser_->bands, parser_->range);
}

bool Command::has(const std::string& name) const { return parser_->app.count(name) > 0; }

Resources Command::resources(const Peers& peers, int local_rank) const {
  const Precision precision = parser_->precision == "fast" ? Precision::fast : Precision::exact;
  Resources resources = {.precision = precision, .peers = peers};
  if (parser_->caches) resources.cache = cache_folder();
  if (peers.rank == 0) resources.progress = terminal_progress();
  if (parser_->device == "auto") {
    resources.accelerator = std::make_shared<Accelerator>(precision, local_rank, resources.progress);
  } else {
    resources.backend = choose_device(parser_->device, precision, local_rank).backend;
  }
  return resources;
}

}  // namespace dren
