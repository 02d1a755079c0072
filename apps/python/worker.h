#pragma once

#include <dren/engine/progress.h>

#include <functional>

namespace dren::python {

/// Sends the screen's text to sys.stderr, and starts to watch for forks. Call it once.
void set_up_workers();

/// Calls `work` on another thread, without the interpreter's lock, and throws what it throws. Meanwhile this thread
/// shows the screen's text and runs signal handlers. If one raises, as that for Ctrl-C does, `work`'s progress cancels
/// it.
///
/// That thread is one that this process has started, which also makes a fork safe: GCC's OpenMP hangs in a child when
/// the thread that forked has used it, even on behalf of another library.
void run_on_worker(const std::function<void(const Progress&)>& work);

}  // namespace dren::python
