#include "vlm/hub/cached_repo.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <fstream>
#include <optional>

#include "base/descriptor.h"
#include "base/require.h"
#include "polyrope/atomic_file.h"
#include "vlm/hub/digest.h"

namespace polyrope::vlm {
namespace {

namespace fs = std::filesystem;

/// An exclusive flock(), as Python's filelock takes. It ends with this object or with the process.
class FileLock {
 public:
  FileLock(const fs::path& file, const std::function<void()>& before_waiting) {
    fs::create_directories(file.parent_path());
    // Some versions of filelock delete the file as they release it, and a lock on a deleted file bars nobody.
    for (struct stat status{}; status.st_nlink == 0;) {
      const int number = descriptor_.emplace(file, O_RDWR | O_CREAT).number();
      require(number >= 0, "cannot write {}: {}", file.string(), system_cause());
      fchmod(number, 0664);  // a group may share the cache
      if (flock(number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        before_waiting();
        while (flock(number, LOCK_EX) != 0 && errno == EINTR) continue;
      }
      require(fstat(number, &status) == 0, "cannot lock {}: {}", file.string(), system_cause());
    }
  }

 private:
  std::optional<Descriptor> descriptor_;
};

}  // namespace

CachedRepo::CachedRepo(const Hub& hub, const std::string& id)
    : hub_(hub), folder_(hub.cache / ("models--" + std::string(id).replace(id.find('/'), 1, "--"))) {}

std::string CachedRepo::commit_of(const std::string& revision) const {
  if (is_digest(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_digest(commit) ? commit : "";
}

fs::path CachedRepo::absent_files(const std::string& commit) const { return folder_ / ".no_exist" / commit; }

bool CachedRepo::is_known_absent(const std::string& commit, const std::string& name) const {
  return exists(absent_files(commit) / name);
}

void CachedRepo::note_revision(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path file = folder_ / "refs" / revision;
  try {
    fs::create_directories(file.parent_path());
    write_atomically(file, [&](std::ostream& out) { out << commit; });
  } catch (const std::runtime_error& error) {
    if (hub_.on_warning) hub_.on_warning(error.what());
  }
}

void CachedRepo::note_absent(const std::string& commit, const std::string& name) const {
  const fs::path file = absent_files(commit) / name;
  std::error_code read_only;
  fs::create_directories(file.parent_path(), read_only);
  const std::ofstream empty(file);
}

void CachedRepo::add(const std::string& commit, const std::string& name, const std::string& etag,
                     const std::function<void(const fs::path&)>& download) const {
  const fs::path blob = this->blob(etag);
  const fs::path entry = snapshot(commit) / name;
  const FileLock lock(hub_.cache / ".locks" / folder_.filename() / (etag + ".lock"), [&] {
    if (hub_.on_warning) hub_.on_warning(fmt::format("waiting for another program that downloads {}", name));
  });
  // Another process may have added it meanwhile, and be reading it now.
  if (exists(entry)) return;
  fs::create_directories(blob.parent_path());
  fs::create_directories(entry.parent_path());

  const bool is_new = !exists(blob);
  if (is_new) {
    const fs::path partial = blob.string() + ".incomplete";
    download(partial);
    fs::rename(partial, blob);
  }

  fs::remove(entry);  // a link whose blob was deleted
  std::error_code no_links;
  if (hub_.symlinks) fs::create_symlink(fs::path("../../blobs") / etag, entry, no_links);
  if (exists(entry)) return;
  // Without links, as on exFAT, a new blob moves. An old one may belong to another snapshot too.
  if (is_new) return fs::rename(blob, entry);
  write_atomically(entry, [&](std::ostream& out) { out << std::ifstream(blob, std::ios::binary).rdbuf(); });
}

}  // namespace polyrope::vlm
