#include "polyrope/atomic_file.h"

#include <sys/stat.h>

#include <fstream>
#include <random>

#include "base/descriptor.h"
#include "base/require.h"

namespace polyrope {
namespace {

/// Removes a file on every way out of a scope. After a rename there is nothing left to remove.
struct Removal {
  std::filesystem::path file;

  ~Removal() { unlink(file.c_str()); }
};

std::filesystem::path unused_name_in(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / fmt::format(".polyrope-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

void write_atomically(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write {}: {}", file.string(), system_cause());
  };

  std::error_code error;
  const auto target = std::filesystem::weakly_canonical(std::filesystem::absolute(file, error), error);
  require(!error, "cannot write {}: {}", file.string(), error.message());
  struct stat previous{};
  const bool exists = stat(target.c_str(), &previous) == 0;
  // A rename would put a plain file in the place of a device or a pipe.
  require(target.has_filename() && (!exists || S_ISREG(previous.st_mode)),
          "cannot write {}: it is not a regular file", file.string());

  const std::filesystem::path temporary = unused_name_in(target.parent_path());
  const Descriptor created(temporary, O_WRONLY | O_CREAT | O_EXCL);
  check(created.is_open());
  const Removal removal{temporary};

  std::ofstream out(temporary, std::ios::binary);
  check(out.is_open());
  if (exists) fchmod(created.number(), previous.st_mode & ACCESSPERMS);  // some file systems have no modes
  out.exceptions(std::ios::badbit | std::ios::failbit);                  // stop at the first failed write
  try {
    write(out);
    out.close();
  } catch (const std::ios::failure&) {
    check(out.good());
    throw;
  }
  check(fsync(created.number()) == 0);
  check(rename(temporary.c_str(), target.c_str()) == 0);

  // Makes the rename last through a power cut. The file is in place by now, so this cannot fail the call.
  const Descriptor folder(target.parent_path(), O_RDONLY | O_DIRECTORY);
  if (folder.is_open()) fsync(folder.number());
}

}  // namespace polyrope
