#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "polyrope/vlm/hub.h"
#include "vlm/hub/http.h"

namespace polyrope::vlm {

/// What the hub says about one file.
struct RemoteFile {
  enum State {
    kPresent,
    kAbsent,    ///< the hub itself says that this commit has no such file (EntryNotFound)
    kNotFound,  ///< a bare 404, which a mirror or a proxy may give for any reason
    kUnknown,   ///< the request failed or was refused
  };

  State state = kUnknown;
  std::string name;
  /// Empty if the hub named none.
  std::string commit;
  /// The blob's name in the cache. The hub gives a large file's SHA-256, and a small one's git hash.
  std::string etag;
  /// -1 if the hub did not say.
  Index size = -1;
  /// Unless the file is present: the cause and the remedy.
  std::string problem;
};

/// The JSON at the start of a safetensors file, and the number of bytes after it.
struct RemoteHeader {
  std::string json;
  Index data_bytes = 0;
};

/// One model's repository on the hub.
class RemoteRepo {
 public:
  RemoteRepo(const Hub& hub, std::string id);

  /// Without `retries`, one failed request decides, so that a cached copy can be used at once.
  RemoteFile look_up(const std::string& revision, const std::string& name, bool retries);
  /// Asks for no byte past the header. Nothing if the request fails or the header's length is absurd.
  std::optional<RemoteHeader> read_header(const RemoteFile& file);
  /// Completes the file `partial`, which may hold the start of `file`, then checks it and syncs it to disk.
  void download(const RemoteFile& file, const std::filesystem::path& partial, const Progress& progress);

 private:
  std::string url_of(const std::string& revision, const std::string& name) const;
  std::string explain(const HttpResponse& response, const std::string& revision,
                      const std::string& name) const;
  void append_rest(const RemoteFile& file, const std::filesystem::path& partial, const Progress& progress);

  const Hub& hub_;
  std::string id_;
  std::string shown_endpoint_;  // for messages: it has no user name or password
  HttpClient http_;
};

}  // namespace polyrope::vlm
