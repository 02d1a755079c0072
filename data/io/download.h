#pragma once

#include <dren/data/io/files.h>
#include <dren/engine/progress.h>

#include <filesystem>
#include <functional>
#include <string>

namespace dren {

/// What to fetch, and how to tell that it came whole.
struct Download {
  std::string url;     ///< http or https. Redirects are followed, but never from https to http.
  std::string sha256;  ///< In hexadecimal; empty if unknown.
  int64_t size = 0;    ///< In bytes, for the progress report; 0 if unknown.
  /// Looks at the whole file before it takes its name, and throws InputError to turn it down. Optional.
  std::function<void(const std::filesystem::path&)> check;
  /// Carry on from the bytes that an earlier try left. Turn it off where the file may change and no check would notice.
  bool resume = true;
  int64_t most_bytes = int64_t{2} << 30;  ///< Stops a server that sends without end.
  int patience_seconds = 60;              ///< For connecting, and for a transfer slower than 1 kB/s.
  double retry_seconds = 0.5;             ///< The first of four waits for a busy server. Each is twice the last.
};

/// Thrown when the server says that it has no such file for us, as with 404. One that is only busy is asked again.
struct NotServed : Error {
  using Error::Error;
};

/// Thrown when a whole file came, and failed its checks.
struct WrongFile : Error {
  using Error::Error;
};

/// Fetches a file with the `curl` program, unless `destination` exists. The bytes gather in `destination`.partial,
/// which is renamed only once it has passed its checks. Processes that download into one folder take turns. Throws
/// Error, naming the address and the cause.
void download(const Download& source, const std::filesystem::path& destination, const Progress& progress = {});

}  // namespace dren
