#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>
#include <dren/data/io/public_sets.h>

namespace dren {

void fetch_command(Command& command) {
  std::string name, out, mirror;
  command.example("dren fetch kth");
  command.example("dren fetch dtd --out data/dtd");
  command.required("NAME", name, "kth (KTH-TIPS-2b, 400 MB) or dtd (Describable Textures, 625 MB)");
  command.option("--out DIR", out, "The folder to create [KTH-TIPS2-b or dtd]");
  command.option("--from URL", mirror,
                 "The URL of another copy of the archive, which is checked by its number of images alone");
  command.parse();

  PublicSet set = public_set(name);
  if (!mirror.empty()) set.archive = {.url = mirror};
  if (out.empty()) out = set.folder;
  fetch(set, out, terminal_progress());
  print(text(out, ": ", set.images, " images\n"));
}

}  // namespace dren
