#pragma once

#include <dren/nn/dren/model.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

namespace dren {

/// Ends a command that was only asked for its help.
struct HelpShown : std::exception {};

/// Describes one command of the program. It stands between the commands and CLI11, which is slow to compile.
///
/// A command is a function in a file of its own, listed in main.cpp. It declares its options, calls parse(), and does
/// its work:
///
///     void greet_command(Command& command) {
///       std::string name;
///       command.example("dren greet Ada");
///       command.required("NAME", name, "Whom to greet");
///       command.parse();
///       std::cout << "Hello, " << name << '\n';
///     }
class Command {
 public:
  Command(const std::string& name, const std::string& summary, std::vector<std::string> arguments);
  ~Command();
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  /// A name without dashes is positional; one with dashes goes on to name its value: "--out FILE".
  /// `Value` is std::string, int64_t, double, or a vector of one of them, whose
  /// items follow one another and, after a name with dashes, may also be joined by commas.
  template <class Value>
  void option(const std::string& name, Value& value, const std::string& help);
  template <class Value>
  void required(const std::string& name, Value& value, const std::string& help);
  /// An option that may be given several times, with one whole value each.
  void repeated(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  void example(const std::string& line);

  /// Adds every setting as an option, and --config. parse() then leaves in `given` those that the user named.
  /// The help shows `defaults`, and leaves out the `unlisted`.
  void settings(SettingsText& given, const Settings& defaults = {}, const std::set<std::string>& unlisted = {});
  /// Adds the options that say how to read the data. Call it after settings(), if at all, since --group-by is one.
  void reads_data(DatasetOptions& options);
  /// Adds --show-column.
  void shows_columns(std::vector<std::string>& headings);
  /// Adds --device, --threads and --precision.
  void computes();
  /// Adds --cache.
  void caches();
  /// Adds those two's options, and --bands and --range in place of a model's.
  void runs_model();

  /// Throws InputError for bad usage. For --help it prints, and throws HelpShown.
  void parse();

  /// After parse(): what those options chose, with the first peer's progress going to standard error. `local_rank`
  /// picks a GPU.
  Resources resources(const Peers& peers = {}, int local_rank = 0) const;
  std::filesystem::path cache_folder() const;
  /// After runs_model() and parse().
  Model model(const std::filesystem::path& run, const Resources& resources) const;
  /// Whether the user gave an option, such as "--bands".
  bool has(const std::string& name) const;
  /// After settings() and parse(). Empty if none was named.
  std::filesystem::path config_file() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace dren
