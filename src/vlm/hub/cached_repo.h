#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "polyrope/vlm/hub.h"

namespace polyrope::vlm {

/// One model's part of the cache, laid out and locked as huggingface_hub does it:
///
///     models--OWNER--NAME/blobs/ETAG              a file's bytes
///                         snapshots/COMMIT/FILE   a link to its blob
///                         refs/REVISION           the commit of a branch or a tag
///                         .no_exist/COMMIT/FILE   empty: the commit has no such file
///     .locks/models--OWNER--NAME/ETAG.lock        held while a blob is written and linked
///
/// Each file appears whole or not at all, so any number of processes may use it at once.
class CachedRepo {
 public:
  CachedRepo(const Hub& hub, const std::string& id);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  /// The commit that `revision` stood for when it was last fetched, or "".
  std::string commit_of(const std::string& revision) const;
  /// The folder with an empty file for each one that the commit is known to lack.
  std::filesystem::path absent_files(const std::string& commit) const;
  bool is_known_absent(const std::string& commit, const std::string& name) const;

  /// These two only save later requests, so a cache that cannot be written is no error.
  void note_revision(const std::string& revision, const std::string& commit) const;
  void note_absent(const std::string& commit, const std::string& name) const;

  /// Puts a file into a snapshot. If its blob is missing, `download` must complete the file that it is given.
  void add(const std::string& commit, const std::string& name, const std::string& etag,
           const std::function<void(const std::filesystem::path& partial)>& download) const;

 private:
  const Hub& hub_;
  std::filesystem::path folder_;
};

}  // namespace polyrope::vlm
