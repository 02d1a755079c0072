#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>
#include <dren/engine/parallel.h>
#include <dren/engine/profile.h>
#include <dren/nn/benchmark.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/run/metrics.h>

#include <cmath>
#include <iomanip>
#include <iostream>

namespace dren {

void bench_command(Command& command) {
  std::string work;
  std::string backbone = "resnet18";
  int64_t batch = 32;
  int64_t size = 224;
  double seconds = 2;
  bool json = false;
  bool by_operation = false;
  command.example("dren bench backbone --backbone resnet50 --batch 32");
  command.required("WORK", work,
                   "backbone: the frozen trunk. finetune: forward, backward and Adam through it. "
                   "loss: P, Q, KL and its gradient for HistRes features");
  command.option("--backbone NAME", backbone, "Any that `dren train` takes [resnet18]");
  command.option("--batch N", batch, "Images in a step");
  command.option("--size N", size, "The images' side in pixels");
  command.option("--seconds X", seconds, "How long to measure for");
  command.flag("--json", json, "Print the result as JSON");
  command.flag("--profile", by_operation, "Also show where one step's time goes, on standard error");
  command.computes();
  command.parse();
  require(work == "backbone" || work == "finetune" || work == "loss", "WORK: '", work,
          "' is not backbone, finetune or loss");
  require(batch >= 1 && batch <= 4096, "--batch: ", batch, " is not between 1 and 4096");
  require(size >= 32 && size <= 4096, "--size: ", size, " is not between 32 and 4096");
  require(seconds >= 0 && seconds <= 3600, "--seconds: ", seconds, " is not between 0 and 3600");

  const Backbone& kind = backbone_named(backbone);
  const Resources resources = command.resources();
  Backend& backend = resources.accelerator ? resources.accelerator->choose(INFINITY) : *resources.backend;
  const auto trunk = kind.build(Scope::random(0, backend), {});
  const BenchmarkStep step = work == "backbone" ? backbone_step(*trunk, batch, size, backend, resources.precision)
                             : work == "finetune"
                                 ? finetune_step(trunk, batch, size)
                                 : loss_step(batch, 2 * trunk->feature_shape(size, {}).pooled, backend);
  const double median = median_seconds(step, backend, seconds);
  const double images_per_second = static_cast<double>(batch) / median;
  if (by_operation) std::cerr << profile(step);
  const int64_t threads = thread_count();
  print(json ? json_object({{"work", work},
                            {"backbone", backbone},
                            {"batch", batch},
                            {"backend", backend.name()},
                            {"threads", threads},
                            {"step_ms", 1000 * median},
                            {"images_per_s", images_per_second}})
             : text(std::fixed, std::setprecision(2), work, ", ", backbone, ", batch ", batch, ", ", backend.name(),
                    ", ", threads, " threads: ", 1000 * median, " ms a step, ", images_per_second, " images/s\n"));
}

}  // namespace dren
