#include "polyrope/atomic_file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

namespace fs = std::filesystem;

void write_new(std::ostream& out) { out << "new"; }

auto entries_in(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(AtomicFile, ReplacesAFileOnlyOnceItIsComplete) {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old");
  write_atomically(file, [&](std::ostream& out) {
    out << "new" << std::flush;
    EXPECT_EQ(contents_of(file), "old");
  });
  EXPECT_EQ(contents_of(file), "new");
  EXPECT_EQ(entries_in(folder), 1);
}

TEST(AtomicFile, AnExceptionLeavesThePreviousFileAndNothingElse) {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old");
  const auto give_up = [](std::ostream& out) {
    out << "half" << std::flush;
    throw Error("gave up");
  };
  EXPECT_THAT([&] { write_atomically(file, give_up); }, Refuses("gave up"));
  EXPECT_EQ(contents_of(file), "old");
  EXPECT_EQ(entries_in(folder), 1);
}

TEST(AtomicFile, AFailedWriteLeavesThePreviousFileAndNothingElse) {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old");
  // A limit on the size of files stands in for a full disk. Small writes fail only at the final flush.
  for (const int size : {100, 100'000}) {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{10, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    std::string message;
    setrlimit(RLIMIT_FSIZE, &small);
    try {
      write_atomically(file, [&](std::ostream& out) { out << std::string(size, 'x'); });
    } catch (const Error& error) {
      message = error.what();
    }
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);

    EXPECT_EQ(message, "cannot write " + file.string() + ": File too large");
    EXPECT_EQ(contents_of(file), "old");
    EXPECT_EQ(entries_in(folder), 1);
  }
}

TEST(AtomicFile, FollowsALinkAndKeepsPermissions) {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old");
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(file, owner_only);
  fs::create_symlink(file, folder / "link");
  write_atomically(folder / "link", write_new);
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(contents_of(file), "new");
  EXPECT_EQ(fs::status(file).permissions(), owner_only);
}

TEST(AtomicFile, RefusesWhatCannotBeAFile) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { write_atomically(folder / "pipe", write_new); }, Refuses("not a regular file"));
  EXPECT_THAT([&] { write_atomically(folder.path(), write_new); }, Refuses("not a regular file"));
  EXPECT_THAT([&] { write_atomically(folder / "absent/file", write_new); }, Refuses("absent/file: No such"));
  EXPECT_EQ(entries_in(folder), 1);
}

}  // namespace
}  // namespace polyrope::testing
