#pragma once

#include <cstring>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>

#include "polyrope/vlm/hub.h"
#include "support/program.h"
#include "vlm/checkpoints.h"
#include "vlm/hub/digest.h"

// After Eigen, which uses a name that this header defines as a macro (_res).
#include <httplib.h>

namespace polyrope::testing {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

/// An HTTP server on a free loopback port, which notes each request as "METHOD TARGET RANGE AUTHORIZATION".
class LoopbackServer {
 public:
  /// Returns whether it has answered the request.
  using Override = std::function<bool(const httplib::Request&, httplib::Response&)>;

  explicit LoopbackServer(const httplib::Server::Handler& handler) {
    server_.Get(".*", [this, handler](const httplib::Request& request, httplib::Response& response) {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request.method + " " + request.target + " " + request.get_header_value("Range") +
                          " " + request.get_header_value("Authorization"));
      if (!override_ || !override_(request, response)) handler(request, response);
    });
    url_ = "http://127.0.0.1:" + std::to_string(server_.set_tcp_nodelay(true).bind_to_any_port("127.0.0.1"));
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  ~LoopbackServer() {
    server_.stop();
    thread_.join();
  }

  const std::string& url() const { return url_; }
  std::vector<std::string> take_requests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }
  void override_with(Override answer) {
    const std::lock_guard lock(mutex_);
    override_ = std::move(answer);
  }
  /// Answers the next `times` requests whose "METHOD PATH" matches `pattern` with an error.
  void fail(const std::string& pattern, int status, int times = 1000, const httplib::Headers& headers = {}) {
    override_with([=](const httplib::Request& request, httplib::Response& response) mutable {
      const std::string line = request.method + " " + request.path;
      if (!::testing::Value(line, ::testing::ContainsRegex(pattern)) || times-- <= 0) return false;
      response.status = status;
      response.headers = headers;
      response.set_content("an error page", "text/html");
      return true;
    });
  }

 private:
  httplib::Server server_;
  std::string url_;
  std::thread thread_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
  Override override_;
};

/// Serves the sharded tiny checkpoint as the hub does: small files itself, and weights from another server.
class HubTest : public ::testing::Test {
 protected:
  HubTest() {
    options.endpoint = hub.url();
    options.token = "made-up";
    options.cache = cache.path();
    options.retry_wait = std::chrono::milliseconds(1);
    options.on_warning = [this](std::string_view warning) { warnings.emplace_back(warning); };
  }

  std::string served(const httplib::Request& request) const {
    std::ostringstream bytes;  // contents_of() takes seconds for a large shard
    bytes << std::ifstream(checkpoint.path() / std::filesystem::path(request.path).filename()).rdbuf();
    return std::move(bytes).str();
  }

  void answer_as_hub(const httplib::Request& request, httplib::Response& response) const {
    const std::string bytes = served(request);
    if (!request.path.starts_with("/tiny/llama/resolve/")) {
      response.status = 401;
      return response.set_header("X-Error-Code", "RepoNotFound");
    }
    response.set_header("X-Repo-Commit", commit());
    if (bytes.empty()) {
      response.status = 404;
      return response.set_header("X-Error-Code", "EntryNotFound");
    }
    const bool large = request.path.ends_with(".safetensors");
    vlm::Digest digest(large ? EVP_sha256() : EVP_sha1());
    digest.add(large ? bytes : "blob " + std::to_string(bytes.size()) + '\0' + bytes);
    response.set_header(large ? "X-Linked-Etag" : "ETag", '"' + digest.finish() + '"');
    if (!large) return response.set_content(bytes, "application/octet-stream");
    response.set_header("X-Linked-Size", std::to_string(bytes.size()));
    response.set_redirect(storage.url() + request.path);
  }

  void answer_as_storage(const httplib::Request& request, httplib::Response& response) const {
    std::string bytes = served(request);
    bytes.back() ^= static_cast<char>(damages);
    if (grows) bytes += bytes;
    response.set_header("ETag", "\"the storage's own\"");
    const std::size_t limit = std::min<std::size_t>(drops_at, bytes.size());
    std::uint64_t length = 0;
    std::memcpy(&length, bytes.data(), sizeof length);
    const std::size_t header_end = sizeof length + std::min<std::size_t>(length, bytes.size());
    const std::size_t size = bytes.size();
    response.set_content_provider(size, "application/octet-stream",
                                  [this, bytes = std::move(bytes), limit, header_end](
                                      std::size_t offset, std::size_t count, httplib::DataSink& sink) {
                                    const std::size_t end =
                                        std::min({offset + count, offset + 65'536, limit});
                                    if (end <= offset) return false;
                                    weights_bytes_served += end - std::clamp(header_end, offset, end);
                                    return sink.write(bytes.data() + offset, end - offset);
                                  });
  }

  /// The storage's requests, without those for a header alone.
  std::vector<std::string> take_downloads() {
    std::vector<std::string> requests = storage.take_requests();
    std::erase_if(requests, [](const std::string& request) { return request.contains(" bytes=0-"); });
    return requests;
  }

  std::string commit() const { return std::string(40, commit_digit); }
  std::filesystem::path cached(const std::string& name) const { return cache / "models--tiny--llama" / name; }
  std::filesystem::path locate(const std::string& id = "tiny/llama") const {
    return vlm::locate_checkpoint(id, options);
  }

  /// polyrope-vlm with a question for the served model, and none of the caller's variables.
  std::vector<std::string> command(const std::vector<std::string>& flags = {}) const {
    std::vector<std::string> words{"/usr/bin/env",
                                   "-i",
                                   "HF_ENDPOINT=" + hub.url(),
                                   "HF_HOME=" + cache.path().string(),
                                   "HF_HUB_CACHE=" + cache.path().string(),
                                   POLYROPE_VLM,
                                   "--model=tiny/llama",
                                   "--prompt=a",
                                   "--max-tokens=1",
                                   "--threads=1"};
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }

  void expect_whole(const std::filesystem::path& folder) const {
    EXPECT_EQ(folder, cached("snapshots") / commit());
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(checkpoint.path())) {
      EXPECT_TRUE(contents_of(folder / file.filename()) == contents_of(file)) << file;
    }
  }

  const CheckpointCopy checkpoint{"llama"};
  std::atomic<char> commit_digit = 'c';
  std::atomic<bool> damages = false;
  std::atomic<bool> grows = false;
  std::atomic<std::size_t> drops_at = SIZE_MAX;
  /// Those after a file's header.
  mutable std::atomic<std::size_t> weights_bytes_served = 0;
  ScratchFolder cache;
  vlm::Hub options;
  std::vector<std::string> warnings;
  LoopbackServer storage{
      [this](const auto& request, auto& response) { answer_as_storage(request, response); }};
  LoopbackServer hub{[this](const auto& request, auto& response) { answer_as_hub(request, response); }};
};

}  // namespace polyrope::testing
