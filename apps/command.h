#pragma once

#include <dren/data/dataset.h>
#include <dren/nn/dren/resources.h>
#include <dren/nn/dren/settings.h>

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

  /// Throws InputError for bad usage. For --help it prints, and throws HelpShown.
  void parse();

  /// After parse(): what those options chose, with the first peer's progress going to standard error. `local_rank`
  /// picks a GPU.
  Resources resources(const Peers& peers = {}, int local_rank = 0) const;
  std::filesystem::path cache_folder() const;
  /// After settings() and parse(). Empty if none was named.
  std::filesystem::path config_file() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace dren
