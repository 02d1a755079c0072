#include <dren/data/io/download.h>
#include <dren/data/io/files.h>
#include <dren/data/io/process.h>
#include <dren/data/io/sha256.h>

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <thread>

namespace dren {
namespace {

namespace fs = std::filesystem;

// curl's exit codes.
constexpr int http_error = 22, too_slow = 28, cannot_resume = 33;

std::vector<std::string> curl_command(const Download& source, int64_t offset) {
  const std::string patience = std::to_string(source.patience_seconds);
  const char* protocols = source.url.starts_with("http://") ? "=http,https" : "=https";
  // clang-format off
  return {"curl", "--disable", "--silent", "--show-error", "--fail", "--globoff",
          "--location", "--max-redirs", "10", "--proto", protocols,
          "--connect-timeout", patience, "--speed-time", patience, "--speed-limit", "1000",
          "--continue-at", std::to_string(offset), "--url", source.url};
  // clang-format on
}

/// Adds the rest of the file to `partial`. The bytes pass through this process, so that curl cannot outlive it and go
/// on writing.
ProgramResult transfer(const Download& source, const fs::path& partial, const Progress& progress) {
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  require(file.number() >= 0, partial.string(), ": cannot write it: ", std::generic_category().message(errno));
  int64_t done = lseek(file.number(), 0, SEEK_END);
  const std::string stage = "downloading " + partial.stem().string() + " (kB)";
  const ProgramResult result = run_program(curl_command(source, done), [&](std::string_view piece) {
    done += std::ssize(piece);
    if (done > source.most_bytes) {
      fs::remove(partial);
      throw Error(text(source.url, ": the server sent more than the ", source.most_bytes, " bytes allowed"));
    }
    write_all(file, piece, partial);
    progress.step(stage, done / 1000, done <= source.size ? source.size / 1000 : 0);
  });
  fsync(file.number());
  if (done == 0) fs::remove(partial);
  return result;
}

/// Why the file is not the one wanted; empty if it is.
std::string fault_in(const fs::path& file, const Download& source) {
  if (!fs::exists(file)) return "it is empty";
  if (!source.sha256.empty()) {
    const std::string found = hex(sha256_of_file(file));
    if (found != source.sha256) return "its SHA-256 is " + found + ", where " + source.sha256 + " was expected";
  }
  try {
    if (source.check) source.check(file);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

/// The status of the server's refusal, which ends curl's message; 0 if there was none.
int http_status(const ProgramResult& curl) {
  constexpr std::string_view before = "returned error: ";
  const size_t at = curl.errors.rfind(before);
  int status = 0;
  if (curl.status == http_error && at != std::string::npos) {
    std::from_chars(&curl.errors[at + before.size()], std::to_address(curl.errors.end()), status);
  }
  return status;
}

bool is_temporary(int http_status) { return http_status == 408 || http_status == 429 || http_status >= 500; }

ProgramResult transfer_with_retries(const Download& source, const fs::path& partial, const Progress& progress) {
  constexpr int retries = 4;
  for (int attempt = 0;; ++attempt) {
    ProgramResult result = transfer(source, partial, progress);
    if (attempt == retries || !is_temporary(http_status(result))) return result;
    progress.step("waiting for a busy server", attempt, retries);
    std::this_thread::sleep_for(std::chrono::duration<double>(source.retry_seconds * (1 << attempt)));
  }
}

/// Leaves a whole, checked file in `partial`, or throws. Bytes that may still be of use are kept.
void complete(const Download& source, const fs::path& partial, const Progress& progress) {
  const bool resumed = fs::exists(partial);
  const ProgramResult curl = transfer_with_retries(source, partial, progress);
  const std::string fault = curl.status == 0 ? fault_in(partial, source) : curl.errors;
  if (curl.status == 0 && fault.empty()) return;

  const bool earlier_bytes_unusable = curl.status == 0 || curl.status == cannot_resume || http_status(curl) == 416;
  if (earlier_bytes_unusable || !source.resume) fs::remove(partial);
  if (earlier_bytes_unusable && resumed) return complete(source, partial, progress);

  if (curl.status == 0) throw WrongFile(source.url + ": the download was thrown away: " + fault);
  const std::string message =
      text(source.url, ": the download ", curl.status == too_slow ? "stalled: " : "failed: ", fault,
           fs::exists(partial) ? "; the next try carries on from here" : "");
  if (is_temporary(http_status(curl))) throw Error(message + "; the server is busy or down, so try again later");
  if (curl.status == http_error) throw NotServed(message);
  throw Error(message);
}

}  // namespace

void download(const Download& source, const fs::path& destination, const Progress& progress) {
  require(source.url.starts_with("https://") || source.url.starts_with("http://"), source.url,
          ": this is not an http or https address");
  const fs::path folder = fs::absolute(destination).parent_path();
  const Descriptor turn = lock_folder(folder, progress);
  if (fs::exists(destination)) return;
  const fs::path partial = destination.string() + ".partial";
  if (!source.resume) fs::remove(partial);
  complete(source, partial, progress);
  fs::rename(partial, destination);
}

}  // namespace dren
