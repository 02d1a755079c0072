#pragma once

#include <dren/engine/progress.h>

#include <atomic>
#include <string>
#include <string_view>

namespace dren {

/// Where notes and progress go: by default standard error.
struct Screen {
  std::function<void(const std::string&)> write;
  std::atomic<bool> is_terminal;
};

Screen& screen();

/// Shows notes, and each stage's progress with the time left, on the screen. On a terminal the progress is one line
/// that is redrawn; in a log it is a new line now and then.
Progress terminal_progress();

/// Takes the progress line off the screen, before anything else is printed.
void clear_progress();

/// `text` with its control characters written out, other than line breaks, so that no name can command a terminal.
std::string printable(std::string_view text);

/// Prints a command's result on standard output, as printable text.
void print(std::string_view text);

}  // namespace dren
