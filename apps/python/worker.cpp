#include <dren/apps/python/worker.h>
#include <dren/apps/terminal.h>

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

namespace dren::python {
namespace {

namespace nb = nanobind;

/// A thread that outlives its tasks, since a new one would have to start OpenMP's threads again.
class Worker {
 public:
  std::future<void> start(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    task_ = std::packaged_task<void()>(std::move(task));
    wake_.notify_one();
    return task_.get_future();
  }

 private:
  void serve(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); wake_.wait(lock, stop, [&] { return task_.valid(); }); lock.lock()) {
      std::packaged_task<void()> task = std::move(task_);
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::packaged_task<void()> task_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

thread_local std::unique_ptr<Worker> idle_worker;
std::atomic<int> calls_running = 0;
bool forked_during_a_call = false;

std::mutex unshown_mutex;
std::string unshown;

void show_text() {
  std::unique_lock lock(unshown_mutex);
  const std::string text = std::exchange(unshown, {});
  lock.unlock();
  if (text.empty()) return;
  const nb::object sys = nb::module_::import_("sys"), stream = sys.attr("stderr");
  if (stream.is_none()) return;
  stream.attr("write")(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace"));
  stream.attr("flush")();
}

bool is_done(const std::future<void>& task) {
  const nb::gil_scoped_release unlocked;
  return task.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
}

}  // namespace

void set_up_workers() {
  screen().write = [](const std::string& text) {
    const std::scoped_lock lock(unshown_mutex);
    unshown += text;
  };
  if (nb::module_::import_("sys").attr("modules").attr("__contains__")("ipykernel").is(nb::bool_(true))) {
    screen().is_terminal = true;
  }
  pthread_atfork(nullptr, nullptr, [] {
    std::ignore = idle_worker.release();  // Its thread is not in the child, so it cannot be joined.
    forked_during_a_call = calls_running > 0;
  });
}

void run_on_worker(const std::function<void(const Progress&)>& work) {
  if (forked_during_a_call) {
    throw Error(
        "this process was forked while another thread was inside dren, whose locks may still be held; fork "
        "between calls, or start workers by 'spawn' or 'forkserver'");
  }
  std::atomic<bool> cancelled = false;
  const Progress shown = terminal_progress();
  const Progress progress = {[&](std::string_view stage, int64_t done, int64_t total) {
                               return !cancelled && shown.on_step(stage, done, total);
                             },
                             shown.on_note};
  std::unique_ptr<Worker> worker = idle_worker ? std::move(idle_worker) : std::make_unique<Worker>();
  ++calls_running;
  std::future<void> task = worker->start([&] { work(progress); });

  std::exception_ptr interruption;
  for (bool done = false; !done;) {
    done = is_done(task);
    try {
      if (done) clear_progress();
      show_text();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    } catch (...) {
      interruption = std::current_exception();
      cancelled = true;
    }
  }
  --calls_running;
  idle_worker = std::move(worker);
  if (interruption) std::rethrow_exception(interruption);
  task.get();
}

}  // namespace dren::python
