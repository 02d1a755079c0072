#include <dren/apps/terminal.h>

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>

namespace dren {
namespace {

std::atomic<size_t> progress_width = 0;  ///< Of the line that is on the screen.

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string duration(double seconds) {
  const int64_t whole = std::ceil(seconds);
  if (whole < 90) return text(whole, " s");
  const int64_t minutes = (whole + 30) / 60;
  return minutes < 90 ? text(minutes, " min") : text(minutes / 60, " h ", minutes % 60, " min");
}

class ProgressLine {
 public:
  bool operator()(std::string_view stage, int64_t done, int64_t total) {
    const double now = seconds_now();
    if (stage != stage_ || done < latest_done_) {
      stage_ = stage;
      start_ = now;
      first_done_ = done;  // A resumed stage starts part of the way, which says nothing of its speed.
      next_draw_ = now + (is_terminal_ ? 0.1 : 1);
    }
    latest_done_ = done;
    if (total > 0 && done >= total) {
      clear_progress();
    } else if (now >= next_draw_) {
      next_draw_ = now + (is_terminal_ ? 0.1 : 10);
      draw(done, total, now - start_);
    }
    return true;
  }

 private:
  void draw(int64_t done, int64_t total, double elapsed) const {
    std::string line = total > 0 ? text(stage_, ": ", 100 * done / total, "%") : text(stage_, ": ", done);
    if (total > 0 && done > first_done_)
      line += ", " + duration(elapsed * (total - done) / (done - first_done_)) + " left";
    clear_progress();
    screen().write(printable(line) + (is_terminal_ ? "" : "\n"));
    progress_width = is_terminal_ ? printable(line).size() : 0;
  }

  bool is_terminal_ = screen().is_terminal;
  std::string stage_;
  double start_ = 0, next_draw_ = 0;
  int64_t first_done_ = 0, latest_done_ = 0;
};

}  // namespace

Screen& screen() {
  static Screen screen = {[](const std::string& text) { std::cerr << text; }, isatty(STDERR_FILENO) != 0};
  return screen;
}

Progress terminal_progress() {
  // Copies of a Progress must draw the same line.
  const auto line = std::make_shared<ProgressLine>();
  return {[line](std::string_view stage, int64_t done, int64_t total) { return (*line)(stage, done, total); },
          [](std::string_view note) {
            clear_progress();
            screen().write(printable(note) + "\n");
          }};
}

void clear_progress() {
  // Notebooks know the carriage return, but not a terminal's code for erasing.
  if (const size_t width = progress_width.exchange(0); width > 0) screen().write('\r' + std::string(width, ' ') + '\r');
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string safe;
  for (const unsigned char byte : text) {
    if ((byte < ' ' && byte != '\n') || byte == 0x7f) {
      safe += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    } else {
      safe += static_cast<char>(byte);
    }
  }
  return safe;
}

void print(std::string_view text) {
  clear_progress();
  std::cout << printable(text) << std::flush;
}

}  // namespace dren
