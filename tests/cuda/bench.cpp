// gpu_bench WHAT BATCH SIZE WIDTH, where the numbers are 128 224 64 unless they are shrunk for the emulator. WHAT is
//
//     start      the parts of opening the GPU, with the self-check
//     networks   the trunks and their fine-tuning
//     kernels    where their time goes
//     inputs     times nothing: it writes BATCH images of each class, and weights, into the current folder

#include <dren/data/textures.h>
#include <dren/engine/cuda/convolution.h>
#include <dren/engine/device.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/engine/profile.h>
#include <dren/nn/benchmark.h>
#include <dren/nn/vit.h>
#include <dren/weights/safetensors.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <map>

namespace dren::cuda {
namespace {

struct Job {
  int64_t batch = 128, size = 224, width = 64;
  bool shrunk = width < 64;  ///< For the emulator, which then tries only a sample of the networks and layers.
  double seconds = shrunk ? 0 : 1;

  ResNetLayout layout(const char* name) const {
    ResNetLayout layout = ResNetLayout::named(name);
    layout.width = width;
    return layout;
  }

  std::shared_ptr<const Trunk> trunk(const std::string& name, Backend& backend) const {
    const Scope scope = Scope::random(0, backend);
    if (name != "dinov2-small") return std::make_shared<ResNet>(scope, layout(name.c_str()));
    return std::make_shared<VisionTransformer>(scope, shrunk ? VitLayout{64, 4, 16, 4, 2} : VitLayout{});
  }
};

constexpr const char* networks[] = {"resnet18", "resnet50"};

/// Tensor cores draw less power on zeros, and then run faster. So every array repeats a stretch of noise.
Tensor noise(int64_t count, Backend& backend) {
  constexpr int64_t period = 4096;
  Random random({0});
  return broadcast_to(Tensor::uniform({period}, -1, 1, random, backend), {ceil_div(count, period), period});
}

/// On a small card it halves the batch until the work fits.
void in_a_batch_that_fits(Job job, const std::function<void(const Job&)>& work) {
  for (;; job.batch /= 2) {
    try {
      return work(job);
    } catch (const OutOfMemory&) {
      if (job.batch == 1) throw;
    }
  }
}

void time_networks(const Job& whole, Backend& gpu) {
  for (const std::string name : {"resnet18", "resnet50", "dinov2-small"}) {
    if (whole.shrunk && name == "resnet50") continue;
    for (const std::string work : {"fast", "exact", "finetune"}) {
      in_a_batch_that_fits(whole, [&](const Job& job) {
        const Precision precision = work == "fast" ? Precision::fast : Precision::exact;
        const BenchmarkStep step = work == "finetune"
                                       ? finetune_step(job.trunk(name, gpu), job.batch, job.size)
                                       : backbone_step(*job.trunk(name, cpu()), job.batch, job.size, gpu, precision);
        std::printf("* %-12s %-14s batch %3d %8.0f images/s\n", name.c_str(), work.c_str(), static_cast<int>(job.batch),
                    job.batch / median_seconds(step, gpu, job.seconds));
        if (work == "finetune") std::cout << profile(step) << '\n';
      });
    }
  }
  std::printf("* P, Q, KL and its gradient: %.0f us\n",
              1e6 * median_seconds(loss_step(whole.batch, 1024, gpu), gpu, whole.seconds / 5));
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
      if (job.shrunk) return;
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

void time_start() {
  const auto report = [](const char* part, const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    std::printf("* start: %-32s %6.2f s\n", part,
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  };
  Backend* gpu = nullptr;
  report("driver, context and first kernel", [&] { gpu = open(0).fast; });
  std::printf("* %s, %zu MB free; %s, %d threads\n", gpu->name().c_str(), gpu->free_memory() >> 20,
              cpu().name().c_str(), thread_count());
  report("self-check of the frozen plan", [] { check_kernels(true); });
  report("cuBLAS", [&] { matmul(noise(1, *gpu), transpose(noise(1, *gpu))).item(); });
  report("whole self-check", [] { check_kernels(false); });
}

void write_inputs(const Job& job) {
  write_textures("images", {.classes = 4, .images_per_class = static_cast<int>(job.batch), .size = job.size});
  NamedTensors state = job.trunk("resnet18", cpu())->state();
  for (auto& [name, tensor] : state) {  // In PyTorch's layout, and scaled so that the features stay near unit size.
    if (tensor.rank() == 4) tensor = permute(tensor * 2, {3, 2, 0, 1});
  }
  write_safetensors("weights.safetensors", state);
}

void run(const std::string& what, const Job& job) {
  if (what == "inputs") return write_inputs(job);
  if (what == "start") return time_start();
  Backend& gpu = *open(0).fast;  // With no self-check: a kernel that is wrong can still be timed.
  if (what == "networks") return time_networks(job, gpu);
  require(what == "kernels", what, ": expected start, networks, kernels or inputs");
  in_a_batch_that_fits(job, [&](const Job& fitting) { time_layers(fitting, gpu); });
  in_a_batch_that_fits(job, [&](const Job& fitting) { time_memory(fitting, gpu); });
}

}  // namespace
}  // namespace dren::cuda

int main(int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // So that a run that is cut short leaves what it measured.
  dren::require(argc == 5, "usage: gpu_bench start|networks|kernels|inputs BATCH SIZE WIDTH");
  dren::cuda::run(argv[1], {std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4])});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
