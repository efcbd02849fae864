#include "polyrope/vlm/hub.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <set>
#include <vector>

#include "base/require.h"
#include "vlm/hub/digest.h"
#include "vlm/hub/http.h"
#include "vlm/layers/weights.h"
#include "vlm/models/architecture.h"

namespace polyrope::vlm {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOptionalFiles[] = {
    "generation_config.json",        "tokenizer_config.json", "chat_template.json",
    "chat_template.jinja",           "processor_config.json", "preprocessor_config.json",
    "video_preprocessor_config.json"};
/// Tries in a row that bring no new byte, before a download is given up.
constexpr int kMaxIdleTries = 3;
constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_hub_id(std::string_view model) {
  const std::size_t slash = model.find('/');
  return slash != std::string_view::npos && is_plain_name(model.substr(0, slash)) &&
         is_plain_name(model.substr(slash + 1));
}

/// What the hub says of a file. Its name in the cache is its digest: SHA-256 for a large file, else git's
/// own.
struct RemoteFile {
  std::string commit;
  std::string digest;
  Index size = -1;
};

bool matches(const fs::path& file, const std::string& expected) {
  const bool git = expected.size() == kSha1Digits;
  Digest digest(git ? EVP_sha1() : EVP_sha256());
  if (git) digest.add(fmt::format("blob {}{}", fs::file_size(file), '\0'));
  std::ifstream in(file, std::ios::binary);
  std::vector<char> block(1 << 20);
  while (in.read(block.data(), std::ssize(block)).gcount() > 0) {
    digest.add({block.data(), static_cast<std::size_t>(in.gcount())});
  }
  return digest.finish() == expected;
}

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

OpenFile open_to_append(const fs::path& file) {
  fs::create_directories(file.parent_path());
  OpenFile opened(std::fopen(file.c_str(), "abe"), std::fclose);
  require(opened != nullptr, "cannot write {}", file.string());
  return opened;
}

/// One model's part of the cache: blobs/DIGEST, snapshots/COMMIT/NAME as links to them, refs/main, and
/// .no_exist/COMMIT/NAME for the files that the model is known to lack.
class Repository {
 public:
  Repository(Hub hub, const std::string& id, Progress progress)
      : hub_(std::move(hub)), id_(id), progress_(std::move(progress)) {
    folder_ =
        hub_.cache / fmt::format("models--{}--{}", id.substr(0, id.find('/')), id.substr(id.find('/') + 1));
    std::ifstream(folder_ / "refs/main") >> commit_;
    if (is_hex(commit_, kSha1Digits)) return;

    const std::optional<RemoteFile> config = ask("main", "config.json");
    if (!config) fail("{} is not a folder, and {}", id_, why_absent("config.json"));
    commit_ = config->commit;
    require(is_hex(commit_, kSha1Digits), "{} names no commit for {}", hub_.endpoint, id_);
    fs::create_directories(folder_ / "refs");
    std::ofstream(folder_ / "refs/main") << commit_;
  }

  fs::path snapshot() const { return folder_ / "snapshots" / commit_; }
  bool holds(const std::string& name) const { return fs::exists(snapshot() / name); }

  /// Fetches a file that a model may lack, and returns whether the snapshot holds it now.
  bool fetch(const std::string& name) {
    const fs::path known_absent = folder_ / ".no_exist" / commit_ / name;
    if (fs::exists(known_absent)) return holds(name);
    if (try_to_fetch(name)) return true;
    if (out_of_reach_.empty()) open_to_append(known_absent);
    return false;
  }

  /// Its absence is never recorded, so one wrong answer from a server does not bar the model for good.
  void fetch_required(const std::string& name) {
    if (!try_to_fetch(name)) fail("cannot get {} of {}: {}", name, id_, why_absent(name));
  }

 private:
  bool try_to_fetch(const std::string& name) {
    if (holds(name)) return true;
    const std::optional<RemoteFile> remote = ask(commit_, name);
    if (!remote) return false;

    // The Python client takes the same lock.
    const OpenFile lock =
        open_to_append(hub_.cache / ".locks" / folder_.filename() / (remote->digest + ".lock"));
    flock(fileno(lock.get()), LOCK_EX);
    if (!fs::exists(folder_ / "blobs" / remote->digest)) download(name, *remote);
    fs::create_directories(snapshot());
    fs::remove(snapshot() / name);
    fs::create_symlink(fs::path("../../blobs") / remote->digest, snapshot() / name);
    return true;
  }

  HttpRequest request(const std::string& revision, const std::string& name) const {
    return {fmt::format("{}/{}/resolve/{}/{}", hub_.endpoint, id_, revision, name), hub_.token};
  }

  std::string why_absent(const std::string& name) const {
    return out_of_reach_.empty() ? fmt::format("{} has no {}/{}", hub_.endpoint, id_, name) : out_of_reach_;
  }

  /// Nothing if the hub has no such file or is out of reach. In that case it is not asked again.
  std::optional<RemoteFile> ask(const std::string& revision, const std::string& name) {
    if (hub_.offline)
      out_of_reach_ = fmt::format("HF_HUB_OFFLINE is set, and {} lacks it", hub_.cache.string());
    if (!out_of_reach_.empty()) return std::nullopt;

    HttpRequest head = request(revision, name);
    const CURLcode result = head.head();
    const long status = head.status();
    if (status == 401 || status == 403) {
      out_of_reach_ = fmt::format("{} refuses it (HTTP {}): check the id, and set HF_TOKEN for a gated model",
                                  hub_.endpoint, status);
    } else if (result != CURLE_OK && status != 404) {
      out_of_reach_ = fmt::format("{} is out of reach: {}", hub_.endpoint, describe(result, status));
    }
    if (result != CURLE_OK) return std::nullopt;

    std::string tag = head.header("x-linked-etag");
    if (tag.empty()) tag = head.header("etag");
    std::erase_if(tag, [](char c) { return c == '"' || c == 'W' || c == '/'; });  // W/"digest"
    require(is_hex(tag, kSha1Digits) || is_hex(tag, kSha256Digits), "{} gives no digest to check {} against",
            hub_.endpoint, name);
    return RemoteFile{head.header("x-repo-commit"), tag, head.content_length()};
  }

  static std::string describe(CURLcode result, long status) {
    return result == CURLE_HTTP_RETURNED_ERROR ? fmt::format("HTTP {}", status) : curl_easy_strerror(result);
  }

  void download(const std::string& name, const RemoteFile& remote) const {
    const fs::path partial = folder_ / "blobs" / (remote.digest + ".incomplete");
    const OpenFile out = open_to_append(partial);
    const std::string step = "downloading " + name;
    Index done = static_cast<Index>(fs::file_size(partial));
    const auto append = [&](std::string_view bytes) {
      require(remote.size < 0 || done + std::ssize(bytes) <= remote.size,
              "the download of {} runs past the {} bytes that {} stated", name, remote.size, hub_.endpoint);
      if (std::fwrite(bytes.data(), 1, bytes.size(), out.get()) != bytes.size() ||
          std::fflush(out.get()) != 0) {
        fail("cannot write {}; is the disk full?", partial.string());
      }
      done += std::ssize(bytes);
      if (progress_ && remote.size > 0) progress_(step, done, remote.size);
    };

    Index furthest = done;
    for (int idle_tries = 0; remote.size < 0 || done < remote.size;) {
      HttpRequest get = request(commit_, name);
      const CURLcode result = get.get(done, append);
      if (result == CURLE_OK) break;
      idle_tries = done > furthest ? 0 : idle_tries + 1;
      furthest = std::max(furthest, done);
      require(idle_tries < kMaxIdleTries, "the download of {} stopped at byte {}: {}; run again to resume",
              name, done, describe(result, get.status()));
      if (result == CURLE_RANGE_ERROR) fs::resize_file(partial, done = 0);  // this server cannot resume
    }

    if (!matches(partial, remote.digest)) {
      fs::remove(partial);
      fail("the download of {} is damaged: its digest is not {}; run again to start afresh", name,
           remote.digest);
    }
    // A blob is never checked again, so it must be on the disk before it has its name.
    require(fsync(fileno(out.get())) == 0, "cannot write {}; is the disk full?", partial.string());
    fs::rename(partial, folder_ / "blobs" / remote.digest);
  }

  Hub hub_;
  std::string id_;
  Progress progress_;
  fs::path folder_;
  std::string commit_;
  std::string out_of_reach_;  // the reason, once the hub is
};

fs::path download_checkpoint(const std::string& id, const Hub& hub, const Progress& progress) {
  Repository repository(hub, id, progress);
  repository.fetch_required("config.json");
  for (const char* name : kOptionalFiles) repository.fetch(name);
  // A model that cannot run is refused before its weights are fetched.
  read_architecture(repository.snapshot());
  repository.fetch_required("tokenizer.json");
  if (!repository.holds(kSingleShard) && !repository.fetch(kShardIndex))
    repository.fetch_required(kSingleShard);
  for (const std::string& shard : shard_names(repository.snapshot())) repository.fetch_required(shard);
  return repository.snapshot();
}

}  // namespace

Hub Hub::from_environment() {
  const auto folder = [](const char* name, const fs::path& otherwise) {
    const std::string value = environment(name);
    return value.empty() ? otherwise : fs::path(value);
  };
  const fs::path caches = folder("XDG_CACHE_HOME", fs::path(environment("HOME")) / ".cache");
  const std::set<std::string> yes{"1", "true", "True", "TRUE", "on", "ON", "yes", "YES"};
  Hub hub{.token = environment("HF_TOKEN"),
          .cache = folder("HF_HUB_CACHE", folder("HF_HOME", caches / "huggingface") / "hub"),
          .offline = yes.contains(environment("HF_HUB_OFFLINE"))};
  if (const std::string endpoint = environment("HF_ENDPOINT"); !endpoint.empty()) {
    hub.endpoint = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
  }
  return hub;
}

fs::path locate_checkpoint(const std::string& model, const Hub& hub, const Progress& progress) {
  try {
    if (fs::is_directory(model)) return model;
    if (fs::path(model).filename() == "config.json" && fs::exists(model))
      return fs::absolute(model).parent_path();
    // A mistyped name in a local folder is not sent to the hub.
    require(
        is_hub_id(model) && !fs::exists(fs::path(model).parent_path()),
        "{}: no such folder; give a checkpoint's folder, or a hub id (owner/name) whose owner is not also a "
        "folder here",
        model);
    return download_checkpoint(model, hub, progress);
  } catch (const fs::filesystem_error& error) {
    fail("{}", error.what());
  }
}

}  // namespace polyrope::vlm
