#pragma once

// Reading whole files, and writing them so that no reader ever sees half of one.

#include <dren/engine/progress.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace dren {

/// An open file descriptor that closes with the object. It is negative if the file could not be opened.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// The first `most` bytes of a file, by default all. Throws InputError, naming it, if it is not a readable file.
std::string read_file(const std::filesystem::path& path, size_t most = std::string::npos);

/// Bytes that change whenever the file does: its place on the disk, its size and its times. They are empty if it is
/// missing, or changed so lately that another change could leave its times the same.
std::string file_stamp(const std::filesystem::path& path);

/// A file's bytes without a copy: only the pages that are looked at are read. Throws as read_file does. If the file
/// shrinks meanwhile the process dies, so this is for files that are only ever replaced whole.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

/// The memory of an array, for writing or hashing.
template <class Array>
std::string_view bytes_of(const Array& array) {
  const std::span items(array);
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

/// Calls `parse()`, and puts the file's name in front of any InputError that it throws.
template <class Parse>
auto naming_file(const std::filesystem::path& path, const Parse& parse) {
  try {
    return parse();
  } catch (const InputError& error) {
    throw InputError(path.string() + ": " + error.what());
  }
}

/// Writes all of `bytes` to the open file `name`. Throws Error if it cannot, as on a full disk.
void write_all(const Descriptor& file, std::string_view bytes, const std::filesystem::path& name);

struct WriteOptions {
  /// Wait for the disk, so that a power cut too leaves the old file or the new one. A checksummed file can do without.
  bool durable = true;
  /// Keep the file from other users, whatever the umask.
  bool private_to_user = false;
};

/// A file that is written under a hidden, unique name and takes its real one only on commit(). Until then, and if the
/// object or the process dies first, any earlier file stays as it was. A device or a pipe is written in place.
///
/// A folder that is missing or cannot be written to is an InputError; a full disk is an Error.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path, WriteOptions options = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Each call goes straight to the system, so pass large pieces.
  void write(std::string_view bytes) const { write_all(file_, bytes, path_); }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path target_;     ///< Where `path_` leads, so that a symbolic link stays one.
  std::filesystem::path temporary_;  ///< Empty when there is nothing to rename or remove.
  WriteOptions options_;
  Descriptor file_;
};

/// Replaces a file in one step, through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes, WriteOptions options = {});

/// Deletes what killed processes left of their AtomicFiles in `folder`. Those still being written are left alone.
void remove_abandoned_files(const std::filesystem::path& folder);

/// Creates a folder and those above it, if need be. Throws InputError, naming it, if that fails.
void create_folder(const std::filesystem::path& folder);

/// Creates a folder, waits until no other process holds its lock, and holds that for as long as the result lives. The
/// system lifts it if the process dies. Where a network file system has no locks, it does not wait.
Descriptor lock_folder(const std::filesystem::path& folder, const Progress& progress);

/// An environment variable's value; empty if it is not set.
std::string environment(const char* name);

/// Where programs keep this user's caches: $XDG_CACHE_HOME, or else ~/.cache. dren's is the folder "dren" in it.
std::filesystem::path user_cache_folder();

}  // namespace dren
