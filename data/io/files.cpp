#include <dren/data/io/files.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <memory>
#include <random>
#include <thread>

namespace dren {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view temporary_suffix = ".dren-partial";

/// Reports the system call that has just failed. Running out of disk space or memory is not the file's fault.
[[noreturn]] void fail(const fs::path& path, std::string_view action) {
  const int code = errno;
  const std::string start = text(path.string(), ": cannot ", action, ": ");
  if (code == ENOSPC) throw Error(start + "the disk is full");
  const std::string message = start + std::generic_category().message(code);
  if (code == ENOMEM) throw OutOfMemory(message);
  for (const int outside : {EDQUOT, EFBIG, EIO, EPIPE, EMFILE, ENFILE}) {
    if (code == outside) throw Error(message);
  }
  throw InputError(message);
}

struct OpenFile {
  Descriptor file;
  size_t size;
};

OpenFile open_to_read(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // Opening a pipe could wait for ever.
  struct stat status{};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail(path, "read it");
  require(!S_ISDIR(status.st_mode), path.string(), ": this is a folder, where a file is needed");
  require(S_ISREG(status.st_mode), path.string(), ": this is a device or a pipe, where a file is needed");
  return {std::move(file), static_cast<size_t>(status.st_size)};
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string read_file(const fs::path& path, size_t most) {
  const auto [file, size] = open_to_read(path);
  std::string bytes;
  try {
    bytes.reserve(std::min(size, most));
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(path.string() + ": there is not enough memory to read it");
  }
  // Page faults would take longer than the reading itself.
  constexpr size_t huge_page = 2 << 20;
  void* start = bytes.data();
  if (size_t length = bytes.capacity(); std::align(huge_page, huge_page, start, length) != nullptr) {
    madvise(start, length / huge_page * huge_page, MADV_HUGEPAGE);
  }
  bytes.resize(std::min(size, most));
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(file.number(), bytes.data() + done, bytes.size() - done);
    if (count < 0 && errno != EINTR) fail(path, "read it");
    if (count == 0) bytes.resize(done);
    if (count > 0) done += count;
  }
  return bytes;
}

std::string file_stamp(const fs::path& path) {
  constexpr int coarsest_clock = 2;  // FAT's, in seconds.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || std::max(status.st_mtime, status.st_ctime) >= time(nullptr) - coarsest_clock)
    return "";
  // A program can set the time of the last write back, but not that of the last change. Not every file system has
  // lasting inode numbers, so the path counts too.
  return text(fs::absolute(path).native(), ' ', status.st_dev, ' ', status.st_ino, ' ', status.st_size, ' ',
              status.st_mtime, '.', status.st_mtim.tv_nsec, ' ', status.st_ctime, '.', status.st_ctim.tv_nsec);
}

MappedFile::MappedFile(const fs::path& path) {
  const auto [file, size] = open_to_read(path);
  if (size == 0) return;
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) fail(path, "read it");
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void write_all(const Descriptor& file, std::string_view bytes, const fs::path& name) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail(name, "write it");
    if (count > 0) bytes.remove_prefix(count);
  }
}

AtomicFile::AtomicFile(fs::path path, WriteOptions options) : path_(std::move(path)), options_(options) {
  std::error_code error;
  if (fs::exists(path_, error) && !fs::is_regular_file(path_, error)) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    target_ = fs::weakly_canonical(fs::absolute(path_, error), error);
    require(!error, path_.string(), ": cannot write it: ", error.message());
    std::random_device entropy;
    temporary_ = target_.parent_path() / text('.', std::hex, entropy(), entropy(), temporary_suffix);
    struct stat earlier{};
    const bool replaces = stat(target_.c_str(), &earlier) == 0;
    const mode_t mode = replaces || options.private_to_user ? 0600 : 0666;
    file_ = Descriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (file_.number() >= 0 && replaces && !options.private_to_user) {
      // The same people may read the new file. If it cannot have the earlier group, its own group is let in no further
      // than others are.
      const bool same_group = fchown(file_.number(), -1, earlier.st_gid) == 0;
      fchmod(file_.number(), earlier.st_mode & (same_group ? 0777 : 0707 | (earlier.st_mode & 07) << 3));
    }
  }
  if (file_.number() < 0) fail(path_, "write it");
  // Nobody waits for this lock. It ends with the process, and so tells remove_abandoned_files that the writer lives.
  flock(file_.number(), LOCK_EX | LOCK_NB);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (options_.durable && fsync(file_.number()) != 0) fail(path_, "write it");
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail(path_, "write it");
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view bytes, WriteOptions options) {
  AtomicFile file(path, options);
  file.write(bytes);
  file.commit();
}

void remove_abandoned_files(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    // An empty file may be so new that its writer has yet to lock it.
    if (!entry.path().native().ends_with(temporary_suffix) || entry.file_size(ignored) == 0) continue;
    const Descriptor file(open(entry.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (flock(file.number(), LOCK_SH | LOCK_NB) == 0) unlink(entry.path().c_str());
  }
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  errno = error.value();
  if (error) fail(folder, "create this folder");
}

Descriptor lock_folder(const fs::path& folder, const Progress& progress) {
  for (int64_t tenths = 0;; ++tenths) {
    create_folder(folder);  // Each time, since the lock's holder may remove it.
    Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (flock(lock.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return lock;
    if (tenths == 10) progress.note("Another process is writing to ", folder.string(), "; waiting for it to end.");
    progress.step("Seconds spent waiting", tenths / 10, 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path user_cache_folder() {
  if (std::string folder = environment("XDG_CACHE_HOME"); !folder.empty()) return folder;
  return fs::path(environment("HOME")) / ".cache";
}

}  // namespace dren
