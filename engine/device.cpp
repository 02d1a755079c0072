#include <dren/engine/cuda/backend.h>
#include <dren/engine/device.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>

#include <cmath>

namespace dren {
namespace {

/// What a core computes while a GPU starts: ResNet18 on 140 images. It is an estimate, which no GPU has yet informed.
constexpr double flops_during_start = 5e11;

std::string failure_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

/// The GPU, once the kernels that are needed have passed their check; or the CPU and the reason.
Device find_gpu(Precision precision, int rank, bool only_plans) {
  static cuda::Backends backends;
  static const std::string absent = failure_of([&] { backends = cuda::open(rank); });
  static std::mutex mutex;
  static std::map<bool, std::string> faults;  // By `only_plans`.
  if (!absent.empty()) return {&cpu(), absent};
  const std::scoped_lock lock(mutex);
  if (!faults.contains(only_plans)) faults[only_plans] = failure_of([&] { cuda::check_kernels(only_plans); });
  if (!faults[only_plans].empty()) return {&cpu(), faults[only_plans]};
  return {precision == Precision::fast ? backends.fast : backends.exact};
}

}  // namespace

Device choose_device(std::string_view name, Precision precision, int rank) {
  require(name == "auto" || name == "cpu" || name == "cuda", "--device ", name, ": expected auto, cpu or cuda");
  if (name == "cpu") return {};
  const Device gpu = find_gpu(precision, rank, false);
  require(name == "auto" || gpu.fallback_reason.empty(), "--device cuda: ", gpu.fallback_reason);
  return gpu;
}

std::vector<std::string> describe_backends() {
  const Device gpu = choose_device("auto");
  return {cpu().name(), gpu.fallback_reason.empty() ? gpu.backend->name() : "cuda unavailable: " + gpu.fallback_reason};
}

Accelerator::Accelerator(Precision precision, int rank, Progress progress)
    : Accelerator([=](bool only_plans) { return find_gpu(precision, rank, only_plans); },
                  flops_during_start * thread_count(), std::move(progress)) {}

Accelerator::Accelerator(Opener open, double least_flops, Progress progress)
    : open_(std::move(open)), least_flops_(least_flops), progress_(std::move(progress)) {}

Backend& Accelerator::choose(double flops, bool only_plans) {
  const std::scoped_lock lock(mutex_);
  if (given_up_ || flops <= least_flops_) return cpu();
  const Device device = open_(only_plans);
  if (!device.fallback_reason.empty()) give_up(device.fallback_reason);
  return *device.backend;
}

bool Accelerator::attempt(const Backend& backend, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const GpuError& error) {
    give_up(error.what());
  } catch (const OutOfMemory& error) {
    if (&backend == &cpu()) throw;
    give_up(error.what());
  }
  return false;
}

void Accelerator::give_up(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!given_up_) progress_.note("Using the CPU: ", reason, ".");
  given_up_ = true;
}

void require_as_on_cpu(const Backend& backend, const Tensor& actual, const Tensor& expected) {
  constexpr float tolerance = 0.02F;  // Twice what `fast` promises.
  const auto length = [](const Tensor& x) { return std::sqrt(sum(x * x).item()); };
  const float distance = length(actual.to(cpu()) - expected);
  if (distance <= tolerance * length(expected)) return;
  throw GpuError(
      text(backend.name(), " gave features that differ from the CPU's by ", 100 * distance / length(expected), "%"));
}

Tensor look_up(std::span<const uint8_t> bytes, const Tensor& table, Backend& backend) {
  const int64_t count = std::ssize(bytes);
  const int64_t channels = table.size(1);
  if (backend.name().starts_with("cuda")) {
    const Tensor words = Tensor::empty({ceil_div(count, 4)}, backend, Element::index);
    backend.upload(bytes.data(), words.index_data(), count);
    const Tensor numbers = Tensor::empty({count}, backend);
    cuda::look_up(count, channels, reinterpret_cast<const uint8_t*>(words.index_data()), table.to(backend).data(),
                  numbers.data());
    return numbers;
  }
  const Tensor numbers = Tensor::empty({count});
  parallel_chunks(count / channels, 1 << 16, [&, from = table.data(), to = numbers.data()](int64_t begin, int64_t end) {
    for (int64_t i = begin * channels; i < end * channels; i += channels) {
      for (int64_t c = 0; c < channels; ++c) to[i + c] = from[bytes[i + c] * channels + c];
    }
  });
  return numbers.to(backend);
}

}  // namespace dren
