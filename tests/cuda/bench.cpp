// gpu_bench [BATCH SIZE WIDTH]: whole networks first, then where their time goes. The arguments shrink the networks
// for the emulator.

#include <dren/engine/cuda/convolution.h>
#include <dren/engine/device.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/engine/profile.h>
#include <dren/nn/benchmark.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <map>

namespace dren::cuda {
namespace {

struct Job {
  int64_t batch = 128, size = 224, width = 64;
  double seconds = 1;

  ResNetLayout layout(const char* name) const {
    ResNetLayout layout = ResNetLayout::named(name);
    layout.width = width;
    return layout;
  }
};

constexpr const char* networks[] = {"resnet18", "resnet50"};

/// Tensor cores draw less power on zeros, and then run faster. So every array repeats a stretch of noise.
Tensor noise(int64_t count, Backend& backend) {
  constexpr int64_t period = 4096;
  Random random({0});
  return broadcast_to(Tensor::uniform({period}, -1, 1, random, backend), {ceil_div(count, period), period});
}

void time_networks(const Job& job, Backend& gpu) {
  for (const char* name : networks) {
    const auto report = [&](const char* what, const BenchmarkStep& step) {
      std::printf("%s %-8s %8.0f images per s\n", name, what, job.batch / median_seconds(step, gpu, job.seconds));
    };
    report("fast", backbone_step(job.layout(name), job.batch, job.size, gpu, Precision::fast));
    report("exact", backbone_step(job.layout(name), job.batch, job.size, gpu, Precision::exact));
    const BenchmarkStep finetune = finetune_step(job.layout(name), job.batch, job.size, gpu);
    report("finetune", finetune);
    std::cout << profile(finetune) << '\n';
  }
  std::printf("P, Q, KL and its gradient: %.0f us\n",
              1e6 * median_seconds(loss_step(job.batch, 1024, gpu), gpu, job.seconds / 5));
}

/// Each shape of convolution in a network, with the number of layers that have it.
std::vector<std::pair<ConvolutionShape, int>> layers_of(const Job& job, const char* name) {
  const FrozenNetwork network = ResNet(Scope::random(0), job.layout(name)).freeze(job.size, job.size);
  const std::vector<PlanValue> values = network.values();
  std::vector<std::pair<ConvolutionShape, int>> layers;
  std::map<std::vector<int64_t>, size_t> positions;
  for (const PlanStep& step : network.steps) {
    const auto* convolution = std::get_if<frozen::Convolution>(&step.operation);
    if (convolution == nullptr) continue;
    const PlanValue& x = values[step.input];
    const ConvolutionShape s = {job.batch,          x.height, x.width, x.channels, convolution->bias.count(),
                                convolution->window};
    const auto [entry, is_new] =
        positions.insert({{s.height, s.channels, s.out_channels, s.window.size, s.window.stride}, layers.size()});
    if (is_new) layers.emplace_back(s, 0);
    ++layers[entry->second].second;
  }
  return layers;
}

void time_layer(const Job& job, const ConvolutionShape& s, Backend& gpu) {
  const Tensor x = noise(s.batch * s.height * s.width * s.channels, gpu);
  const Tensor weights = noise(s.patch_size() * s.out_channels, gpu);
  const Tensor dy = noise(s.out_pixels() * s.out_channels, gpu);
  const Tensor out = Tensor::empty({std::max({x.count(), weights.count(), dy.count()})}, gpu);
  const Input<Half> input(s, x.data());
  const Filter<Half> filter(WeightView::of(s, weights.data(), unfolds<Half>(s.channels)), nullptr, false);
  auto halves = Output<Half>::dense(reinterpret_cast<Half*>(out.data()), s.out_height(), s.out_width(), filter.outputs);
  const Buffer<int32_t> overflowed(s.batch);
  halves.overflowed = overflowed.data();

  const auto microseconds = [&](const BenchmarkStep& step) {
    return 1e6 * median_seconds(step, gpu, job.seconds / 100);
  };
  const auto on_each_tile = [&](const std::function<void(CudaBackend&)>& work) {
    CudaBackend automatic;
    const double chosen = microseconds([&] { work(automatic); });
    std::printf(" | %4.0f (%3.0f)", chosen, s.convolution_flops() / chosen / 1e6);
    for (const TileChoice tile : every_tile) {
      CudaBackend tiled({.tile = tile});
      std::printf(" %4.0f", microseconds([&] { work(tiled); }));
    }
  };
  on_each_tile([&](CudaBackend& b) { multiply(input.patches, filter, halves, b.options()); });
  on_each_tile([&](CudaBackend& b) { b.convolve(s, x.data(), weights.data(), nullptr, out.data()); });
  on_each_tile([&](CudaBackend& b) { b.convolve_input_gradient(s, dy.data(), weights.data(), out.data()); });
  const double time = microseconds([&] { gpu.convolve_weight_gradient(s, x.data(), dy.data(), out.data()); });
  std::printf(" | %4.0f (%3.0f)\n", time, s.convolution_flops() / time / 1e6);
}

void time_layers(const Job& job, Backend& gpu) {
  std::puts(
      "\nMicroseconds (TFLOP/s) on the tile that is chosen, then microseconds on 64x64, 128x64, 128x128 and 256x128,\n"
      "for: fp16 forward | TF32 forward | TF32 input gradient | TF32 weight gradient");
  for (const char* name : networks) {
    std::puts(name);
    for (const auto& [s, count] : layers_of(job, name)) {
      std::printf("%-28s", text(count, " x ", s.height, "px ", s.channels, '>', s.out_channels, ' ', s.window.size, 'x',
                                s.window.size, '/', s.window.stride)
                               .c_str());
      time_layer(job, s, gpu);
    }
  }
}

/// On the stem's output, the largest array in a ResNet18.
void time_memory(const Job& job, Backend& gpu) {
  const ConvolutionShape stem{job.batch, job.size / 2, job.size / 2, job.width, job.width, {3, 2, 1}};
  const int64_t rows = stem.batch * stem.height * stem.width;
  const int64_t count = rows * stem.channels;
  const Tensor x = noise(count, gpu);
  const Tensor y = noise(count, gpu);
  const Tensor z = noise(count, gpu);
  const Tensor out = noise(count, gpu);
  const Tensor ones = Tensor::full({stem.channels}, 1, gpu);
  const Tensor first = ones.clone();
  const Tensor second = ones.clone();
  const Normalisation norm{rows, stem.channels, ones.data(), ones.data(), ones.data(), ones.data(), 1e-5F, true, true};
  const std::vector<float> host(count / 4);

  std::puts("\nGB/s, counting what each must read and write");
  const auto report = [&](const char* name, double arrays, const BenchmarkStep& step) {
    std::printf("%-20s %6.0f\n", name,
                arrays * count * sizeof(float) / median_seconds(step, gpu, job.seconds / 20) / 1e9);
  };
  report("add", 3, [&] { x + y; });
  report("moments", 1, [&] { gpu.moments(rows, stem.channels, x.data(), first.data(), second.data()); });
  report("normalise", 3, [&] { gpu.normalise(norm, x.data(), y.data(), out.data()); });
  report("normalise gradient", 7, [&] {
    gpu.normalise_gradient(norm, x.data(), y.data(), z.data(), {out.data(), first.data(), second.data()});
  });
  report("max pool", 1.25, [&] { gpu.pool(Pooling::max, stem, x.data(), out.data()); });
  report("max pool gradient", 2.25, [&] { gpu.pool_gradient(Pooling::max, stem, x.data(), y.data(), out.data()); });
  report("adam", 7, [&] {
    gpu.adam({count, 0.9F, 0.999F, 1e-8F, 0, ones.data(), ones.data(), x.data(), y.data(), z.data(), out.data()});
  });
  report("upload", 0.25, [&] { gpu.upload(host.data(), out.data(), host.size() * sizeof(float)); });
}

void time_everything(const Job& job) {
  const auto start = std::chrono::steady_clock::now();
  Backend& gpu = *choose_device("cuda").backend;
  std::printf("%s: started and passed its self-check in %.2f s\n", gpu.name().c_str(),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  time_networks(job, gpu);
  time_layers(job, gpu);
  time_memory(job, gpu);
}

}  // namespace
}  // namespace dren::cuda

int main(int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // So that a run that is cut short leaves what it measured.
  using Job = dren::cuda::Job;
  dren::cuda::time_everything(argc == 4 ? Job{std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3]), 0} : Job{});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
