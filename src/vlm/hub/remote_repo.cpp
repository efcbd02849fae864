#include "vlm/hub/remote_repo.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/descriptor.h"
#include "base/require.h"
#include "vlm/hub/backoff.h"
#include "vlm/hub/digest.h"
#include "vlm/hub/file_names.h"

namespace polyrope::vlm {
namespace {

/// With no cached copy to fall back on, a slow hub gets at least this long to answer.
constexpr std::chrono::seconds kPatientTimeout{60};

/// A safetensors file starts with its header's length.
constexpr Index kLengthBytes = sizeof(std::uint64_t);
/// Room for 100,000 tensors in one shard.
constexpr Index kMaxRemoteHeaderBytes = Index{16} << 20;

/// Where the header ends in a file of `size` bytes that begins with `start`, or 0 if its length is absurd.
Index header_end(std::string_view start, Index size) {
  Index length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  return length > 0 && length <= std::min(kMaxRemoteHeaderBytes, size - kLengthBytes) ? kLengthBytes + length
                                                                                      : 0;
}

/// Without the quotes, and the W/ of a weak tag.
std::string etag_of(const HttpResponse& response) {
  std::string tag = response.header(response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

/// The hub describes a file in the redirect to its storage, whose own ETag would be another.
bool describes_file(const HttpResponse& redirect) {
  return redirect.headers.contains("x-linked-etag") ||
         (redirect.headers.contains("x-repo-commit") && is_digest(etag_of(redirect)));
}

bool is_intact(const std::filesystem::path& partial, const RemoteFile& file) {
  if (file.size >= 0 && static_cast<Index>(file_size(partial)) != file.size) return false;
  return !is_digest(file.etag) || has_digest(partial, file.etag);  // a mirror may have tags of its own
}

/// It cuts up to the last @, since a password that was not escaped may hold any character.
std::string without_credentials(std::string url) {
  const std::size_t at = url.rfind('@');
  if (at == std::string::npos) return url;
  const std::size_t colon = url.find(':');
  const std::size_t start = colon < at && url.compare(colon, 3, "://") == 0 ? colon + 3 : 0;
  return url.erase(start, at + 1 - start);
}

}  // namespace

RemoteRepo::RemoteRepo(const Hub& hub, std::string id)
    : hub_(hub),
      id_(std::move(id)),
      shown_endpoint_(without_credentials(hub.endpoint)),
      http_(hub.token, hub.certificates) {}

std::string RemoteRepo::url_of(const std::string& revision, const std::string& name) const {
  return fmt::format("{}/{}/resolve/{}/{}", hub_.endpoint, id_, http_.escape(revision), name);
}

RemoteFile RemoteRepo::look_up(const std::string& revision, const std::string& name, bool retries) {
  if (hub_.offline) {
    return {.problem =
                fmt::format("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set, and {} lacks {} of revision {}",
                            hub_.cache.string(), name, hub_.revision)};
  }
  const std::string url = url_of(revision, name);
  HttpResponse response = http_.head(url, hub_.etag_timeout, describes_file);
  for (Backoff backoff(hub_); retries && backoff.wait_after(response, name);) {
    response = http_.head(url, std::max(hub_.etag_timeout, kPatientTimeout), describes_file);
  }

  // The commit and the tag become names in the cache, so nothing that could be a path is taken.
  RemoteFile file{.name = name, .etag = etag_of(response)};
  if (const std::string commit = response.header("x-repo-commit"); is_digest(commit)) file.commit = commit;
  if (!response.succeeded()) {
    const std::string code = response.header("x-error-code");
    if (response.status == 404 && code.empty()) file.state = RemoteFile::kNotFound;
    if (code == "EntryNotFound") file.state = RemoteFile::kAbsent;
    file.problem = explain(response, revision, name);
  } else if (file.commit.empty() || !is_plain_name(file.etag)) {
    file.problem = fmt::format("{} names no {} for {}, so it is no Hugging Face hub; check HF_ENDPOINT",
                               shown_endpoint_, file.commit.empty() ? "commit" : "ETag", name);
  } else {
    file.state = RemoteFile::kPresent;
    file.size = response.number("x-linked-size");
    if (file.size < 0 && !response.is_redirect()) file.size = response.number("content-length");
  }
  return file;
}

std::string RemoteRepo::explain(const HttpResponse& response, const std::string& revision,
                                const std::string& name) const {
  const std::string code = response.header("x-error-code");
  const std::string& hub = shown_endpoint_;
  const char* log_in = hub_.token.empty()
                           ? "set HF_TOKEN or run `hf auth login`"
                           : "check that the token in HF_TOKEN or from `hf auth login` may read it";
  if (code == "RevisionNotFound") return fmt::format("{} has no revision {} of it", hub, revision);
  if (code == "GatedRepo")
    return fmt::format("it is gated: accept its terms at {}/{}, and {}", hub, id_, log_in);
  if (code == "RepoNotFound" || response.status == 401 || response.status == 403) {
    return fmt::format("{} refuses it ({}): check the id, and for a private or gated model {}", hub,
                       response.failure(), log_in);
  }
  if (response.status == 404)
    return fmt::format("{} has no {}/{} at revision {}", hub, id_, name, hub_.revision);
  if (const auto wait = requested_wait(response).count(); wait > 0) {
    return fmt::format("{} is busy ({}), and asks for another try in {} s", hub, response.failure(), wait);
  }
  return fmt::format("{} is out of reach: {}", hub, response.failure());
}

std::optional<RemoteHeader> RemoteRepo::read_header(const RemoteFile& file) {
  std::string start;
  Index wanted = kLengthBytes;  // until those bytes tell where the header ends
  // If the server ignores Range, the first response has the whole header, and is dropped after it.
  const auto append = [&](const HttpResponse&, std::string_view bytes) {
    start += bytes;
    if (wanted == kLengthBytes && std::ssize(start) >= wanted) wanted = header_end(start, file.size);
    return std::ssize(start) <= wanted;
  };
  for (Backoff backoff(hub_); std::ssize(start) < wanted;) {
    start.clear();
    const Index asked = wanted;
    const HttpResponse response =
        http_.get_first(url_of(file.commit, file.name), hub_.download_timeout, asked, append);
    if (std::ssize(start) < asked && !backoff.wait_after(response, file.name)) return std::nullopt;
  }
  if (wanted == 0) return std::nullopt;
  return RemoteHeader{start.substr(kLengthBytes, wanted - kLengthBytes), file.size - wanted};
}

void RemoteRepo::download(const RemoteFile& file, const std::filesystem::path& partial,
                          const Progress& progress) {
  // What an earlier run left may be the damaged part, so a resumed download gets a second try from the start.
  for (int tries = exists(partial) ? 2 : 1; tries > 0; --tries) {
    append_rest(file, partial, progress);
    if (is_intact(partial, file)) return;
    std::filesystem::remove(partial);
  }
  fail("the download of {} is damaged: it is not what {} described; run again to start afresh", file.name,
       shown_endpoint_);
}

void RemoteRepo::append_rest(const RemoteFile& file, const std::filesystem::path& partial,
                             const Progress& progress) {
  const Descriptor out(partial, O_WRONLY | O_CREAT | O_APPEND);
  require(out.is_open(), "cannot write {}: {}", partial.string(), system_cause());
  const auto check_write = [&](bool succeeded) {
    if (!succeeded) fail("cannot write {}: {}; is the disk full?", partial.string(), system_cause());
  };

  const std::string step = "downloading " + file.name;
  Index done = static_cast<Index>(file_size(partial));
  Index offset = done;  // of the current request
  const auto append = [&](const HttpResponse& response, std::string_view bytes) {
    require(file.size < 0 || done + std::ssize(bytes) <= file.size,
            "the download of {} runs past the {} bytes that {} stated", file.name, file.size,
            shown_endpoint_);
    while (!bytes.empty()) {
      const ssize_t written = write(out.number(), bytes.data(), bytes.size());
      check_write(written > 0);
      bytes.remove_prefix(written);
      done += written;
    }
    const Index total = file.size >= 0 ? file.size : offset + response.number("content-length");
    if (progress && hub_.reports_progress && total >= done) progress(step, done, total);
    return true;
  };

  Index furthest = done;
  for (Backoff backoff(hub_); file.size < 0 || done < file.size; offset = done) {
    // Each try goes through the hub, since the storage's signed address expires.
    const HttpResponse response =
        http_.get(url_of(file.commit, file.name), hub_.download_timeout, offset, append);
    if (offset > 0 && (response.status == 200 || response.status == 416)) {  // this server cannot resume
      check_write(ftruncate(out.number(), done = 0) == 0);
      continue;
    }
    if (response.succeeded()) break;
    if (done > furthest) backoff.reset();
    furthest = std::max(furthest, done);
    require(backoff.wait_after(response, file.name),
            "the download of {} stopped at byte {}: {}; run again to resume", file.name, done,
            response.failure());
  }
  // A blob is never checked again, so it must be on the disk before it has its name.
  check_write(fsync(out.number()) == 0);
}

}  // namespace polyrope::vlm
