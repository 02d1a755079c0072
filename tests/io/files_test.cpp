#include <dren/data/io/files.h>
#include <dren/data/io/process.h>
#include <dren/data/io/sha256.h>

#include "support/errors.h"
#include "support/memory.h"
#include "support/server.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;

int64_t count_files(const TemporaryFolder& folder) { return std::distance(fs::directory_iterator(folder.path()), {}); }

TEST(Files, AreReadWholeInPartOrMapped) {
  const TemporaryFolder folder;
  const fs::path file = folder.write("a", "content"), empty = folder.write("b", "");
  EXPECT_EQ(read_file(file), "content");
  EXPECT_EQ(read_file(file, 3), "con");
  EXPECT_EQ(MappedFile(file).bytes(), "content");
  EXPECT_EQ(MappedFile(empty).bytes(), "");
}

TEST(Files, ThatCannotBeReadAreNamedWithTheCause) {
  const TemporaryFolder folder;
  mkfifo((folder / "pipe").c_str(), 0600);
  EXPECT_REFUSED(read_file(folder / "absent"), "absent: cannot read it: No such file");
  EXPECT_REFUSED(read_file(folder.path()), "this is a folder");
  EXPECT_REFUSED(MappedFile(folder / "pipe"), "pipe: this is a device or a pipe");
}

TEST(AtomicFile, LeavesTheEarlierFileUntilItIsCommitted) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", "old");
  AtomicFile(path).write("never committed");
  AtomicFile file(path, {.private_to_user = true});
  file.write("new");
  EXPECT_EQ(read_file(path), "old");
  file.commit();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(count_files(folder), 1);
}

TEST(AtomicFile, KeepsTheModeOfTheFileThatItReplaces) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("scores.csv", "old");
  for (const int mode : {0600, 0640, 0664, 0444, 0755}) {
    fs::permissions(path, static_cast<fs::perms>(mode));
    write_file(path, "new");
    EXPECT_EQ(fs::status(path).permissions(), static_cast<fs::perms>(mode));
  }
}

TEST(Files, ThatDoNotFitInMemoryAreNotBadInput) {
  const TemporaryFolder folder;
  fs::resize_file(folder.write("large", ""), 1 << 30);
  const MemoryLimit limit(1 << 28);
  if (!limit.works()) GTEST_SKIP() << "a sanitizer would end the process";
  EXPECT_THROW(MappedFile(folder / "large"), OutOfMemory);
  EXPECT_THROW(read_file(folder / "large"), OutOfMemory);
}

TEST(AtomicFile, WritesThroughALink) {
  const TemporaryFolder folder;
  fs::create_symlink(folder.write("target", "old"), folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "target"), "new");
}

TEST(AtomicFile, NamesABadPlace) {
  const TemporaryFolder folder;
  EXPECT_REFUSED(write_file(folder / "absent/a", ""), "absent/a: cannot write it: No such file");
  EXPECT_REFUSED(write_file(folder.path(), ""), "Is a directory");
  EXPECT_REFUSED(create_folder(folder.write("file", "") / "folder"), "cannot create this folder");
}

TEST(AtomicFile, SaysWhenTheDiskIsFull) {
  if (!fs::is_character_file("/dev/full")) GTEST_SKIP() << "there is no /dev/full";
  EXPECT_FAILS(write_file("/dev/full", "x"), "/dev/full: cannot write it: the disk is full");
}

TEST(AtomicFile, KeepsTheEarlierFileWhenAWriteFailsHalfway) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("a", "old");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small = {1000, limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_FAILS(write_file(path, std::string(2000, 'x')), "File too large");
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(count_files(folder), 1);
}

TEST(AtomicFile, OfAKilledProcessIsSweptAwayAndOfALiveOneIsNot) {
  const TemporaryFolder folder;
  const auto die_while_writing = [&] {
    const AtomicFile file(folder / "dead");
    file.write("half");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), ::testing::KilledBySignal(SIGKILL), "");
  AtomicFile live(folder / "live");
  live.write("whole");
  EXPECT_EQ(count_files(folder), 2);
  remove_abandoned_files(folder.path());
  live.commit();
  EXPECT_EQ(count_files(folder), 1);
  EXPECT_EQ(read_file(folder / "live"), "whole");
}

TEST(Sha256, MatchesTheStandardsExamples) {
  EXPECT_EQ(hex(sha256("")), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(hex(sha256("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(hex(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq")),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  EXPECT_EQ(hex(sha256(std::string(1'000'000, 'a'))),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(Sha256, DoesNotDependOnHowTheBytesAreCutUp) {
  std::string bytes;
  for (int i = 0; i < 300; ++i) bytes += static_cast<char>(i * i);
  for (size_t cut = 0; cut <= bytes.size(); ++cut) {
    EXPECT_EQ(Sha256().add(bytes.substr(0, cut)).add(bytes.substr(cut)).digest(), sha256(bytes)) << cut;
  }
}

TEST(Programs, GetTheirArgumentsWithoutAShell) {
  std::string output;
  const ProgramResult result = run_program({"echo", "$HOME; `x` *"}, [&](std::string_view piece) { output += piece; });
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(output, "$HOME; `x` *\n");
}

TEST(Programs, ReportTheirFailure) {
  const auto ignore = [](std::string_view) {};
  const ProgramResult result = run_program({"sh", "-c", "echo why >&2; exit 3"}, ignore);
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.errors, "why");
  EXPECT_FAILS(run_program({"dren-no-such-program"}, ignore), "it is not installed");
}

}  // namespace
}  // namespace dren::testing
