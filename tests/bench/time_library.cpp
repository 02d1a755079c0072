// Prints the seconds that the library takes for a command's work, writing nothing but a sweep's tables. For
// commands.py:
//
//     time_library train|embed|knn|sweep DATA RUN WEIGHTS SIZE THREADS CACHE
//
// And for overhead.py, with `predict` and an image as DATA, those of one prediction by a model that is ready.

#include <dren/engine/parallel.h>
#include <dren/nn/benchmark.h>
#include <dren/nn/dren/run/inputs.h>
#include <dren/nn/dren/run/run.h>
#include <dren/nn/dren/sweep/sweep.h>

#include <chrono>
#include <iostream>

int main(int count, char** given) try {
  using namespace dren;
  const std::vector<std::string> arguments(given + 1, given + count);
  require(arguments.size() == 7, "time_library: the top of its source file lists the arguments");
  const std::string& command = arguments[0];
  const std::filesystem::path data = arguments[1];
  const std::filesystem::path run = arguments[2];
  const SettingsText settings = {{"weights", arguments[3]}, {"size", arguments[4]}};
  set_thread_count(std::stoi(arguments[5]));
  const Resources resources = {.cache = arguments[6]};

  if (command == "predict") {
    const Model model = Model::load(run);
    const Image image = decode_image(read_file(data));
    std::cout << median_seconds([&] { model.predict(data); }, cpu(), 1) << ' '
              << median_seconds([&] { model.predict(image); }, cpu(), 1) << '\n';
    return 0;
  }
  const auto start = std::chrono::steady_clock::now();
  if (command == "train") {
    train(open_dataset(data), Settings::parse(settings), resources);
  } else if (command == "embed") {
    Model::load(run).predict_all(gather_inputs({data}), {.cache = resources.cache});
  } else if (command == "knn") {
    const Model model = Model::load(run);
    knn_accuracy(model, hold_out(model, open_dataset(data), false, {}, resources.cache));
  } else {
    const Grid grid = {.methods = {"resnet"}, .dims = {2}, .lambdas = {0.5}, .folds = {1}};
    sweep({.data = data, .out = run, .settings = settings, .grid = grid}, resources);
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
