#include <dren/apps/commands.h>
#include <dren/apps/mpi.h>
#include <dren/apps/sweep_figures.h>
#include <dren/apps/terminal.h>
#include <dren/nn/dren/sweep/sweep.h>
#include <dren/nn/dren/sweep/table.h>

namespace dren {

void sweep_command(Command& command) {
  std::string data;
  std::string out;
  SweepRequest request;
  Grid& grid = request.grid;
  command.example("dren sweep KTH-TIPS2-b --out paper");
  command.example("dren sweep photos --out trials --dims 2,3 --lambdas 0,0.5 --divergences kl,renyi");
  command.required("DATA", data, "A folder of images, a list of them, or a table of features");
  command.required("--out DIR", out, "The folder for the tables and figures. The same command resumes there");
  command.option("--dims N,...", grid.dims, "The maps' dimensions [2,3,4,8,16]");
  command.option("--lambdas X,...", grid.lambdas, "The divergence's shares of the loss [0,0.1,...,1]");
  command.option("--folds N,...", grid.folds, "The folds to test on [all]");
  command.option("--methods NAME,...", grid.methods, "Any of tsne, resnet and histres [all]");
  command.option("--divergences NAME,...", grid.divergences, "Any of kl, renyi and wasserstein [kl]");
  command.flag("--overwrite", request.overwrite, "Replace the results of another sweep, once this one has finished");
  command.settings(request.settings, Settings::paper(),
                   {"dim", "lambda", "divergence", "fold", "histogram", "finetune", "trunk-rate"});
  command.computes();
  command.caches();
  command.reads_data(request.reading);
  command.parse();
  request.data = data;
  request.out = out;

  const MpiJob job;
  const Resources resources = job.resources(command);
  const SweepResult result = sweep(request, resources);
  if (resources.peers.rank > 0) return;
  write_sweep_figures(request.out, result);
  print(text(table_text(result.outcomes), "\nThe tables and figures are in ", out, ".\n"));
}

}  // namespace dren
