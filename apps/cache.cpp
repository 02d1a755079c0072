#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/cache/cache.h>

namespace dren {

void cache_command(Command& command) {
  std::string action;
  command.example("dren cache");
  command.example("dren cache clear");
  command.option("ACTION", action, "'clear' deletes the cached features; downloaded weights stay");
  command.caches();
  command.parse();
  require(action.empty() || action == "clear", action, ": the only action is 'clear'");

  const FeatureCache cache(command.cache_folder());
  const FeatureCache::Usage usage = cache.usage();
  const int64_t megabytes = (usage.bytes + 999'999) / 1'000'000;
  if (action.empty()) {
    print(text(command.cache_folder().string(), ": ", megabytes, " MB in ", counted(usage.shards, "file", "files"),
               ", of at most ", usage.capacity / 1'000'000, " MB\n"));
    return;
  }
  cache.clear();
  print(text(command.cache_folder().string(), ": cleared ", megabytes, " MB\n"));
}

}  // namespace dren
