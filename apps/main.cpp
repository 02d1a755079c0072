#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>

#include <algorithm>
#include <iomanip>
#include <iostream>

namespace dren {
namespace {

struct Entry {
  std::string_view name;
  void (*run)(Command&);
  std::string_view summary;
};

constexpr Entry commands[] = {
    {"train", train_command, "Learn a map and a classifier from images or a feature table"},
    {"embed", embed_command, "Place new images on a trained map"},
    {"knn", knn_command, "Score a map by a vote of nearest neighbours"},
    {"sweep", sweep_command, "Train a grid of models and compare them, by default as the paper does"},
    {"bench", bench_command, "Time the trunk, a fine-tuning step or the loss"},
    {"info", info_command, "Show a model's settings, or this build's back ends and codecs"},
    {"fetch", fetch_command, "Download one of the paper's data sets"},
    {"cache", cache_command, "Show or clear the feature cache"},
    {"demo", demo_command, "Train on generated textures and place new ones"},
};

std::string usage() {
  std::string lines =
      "dren learns a 2-D or 3-D map of images that classifies them and keeps similar ones close.\n\n"
      "Usage: dren COMMAND [OPTIONS]\n\n";
  for (const Entry& entry : commands) lines += text("  ", std::left, std::setw(8), entry.name, entry.summary, '\n');
  return lines + "\nExample: dren train photos --out run\n'dren COMMAND --help' lists a command's options.\n";
}

void run(std::vector<std::string> arguments) {
  require(!arguments.empty(), "a command is needed\n\n", usage());
  if (arguments[0] == "help" && arguments.size() == 2) arguments = {arguments[1], "--help"};
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") return print(usage());
  if (name == "--version") return print("dren " DREN_VERSION "\n");
  const Entry* entry = std::ranges::find(commands, name, &Entry::name);
  require(entry != std::end(commands), name, ": there is no such command; see 'dren --help'");
  Command command(name, std::string(entry->summary), {arguments.begin() + 1, arguments.end()});
  entry->run(command);
  if (!std::cout.flush()) throw Error("standard output could not be written");
}

int fail(const std::string& message, int exit_code) {
  clear_progress();
  std::cerr << "dren: " + printable(message) + "\n";
  return exit_code;
}

}  // namespace
}  // namespace dren

int main(int count, char** arguments) {
  try {
    dren::run({arguments + 1, arguments + count});
    return 0;
  } catch (const dren::HelpShown&) {
    return 0;
  } catch (const dren::InputError& error) {
    return dren::fail(error.what(), 2);
  } catch (const dren::GpuError& error) {
    return dren::fail(dren::text(error.what(), "; --device auto would go on with the CPU"), 1);
  } catch (const std::bad_alloc&) {
    return dren::fail("out of memory", 1);
  } catch (const std::exception& error) {
    return dren::fail(error.what(), 1);
  }
}
