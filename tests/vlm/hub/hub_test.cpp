#include "polyrope/vlm/hub.h"


#include <mutex>
#include <thread>

#include "support/program.h"
#include "vlm/checkpoints.h"
#include "vlm/hub/digest.h"

// After Eigen, which uses a name that this header defines as a macro (_res).
#include <httplib.h>

namespace polyrope::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

/// An HTTP server on a free loopback port, which notes each request as "METHOD PATH RANGE AUTHORIZATION".
class LoopbackServer {
 public:
  explicit LoopbackServer(const httplib::Server::Handler& handler) {
    server_.Get(".*", [this, handler](const httplib::Request& request, httplib::Response& response) {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request.method + " " + request.path + " " + request.get_header_value("Range") +
                          " " + request.get_header_value("Authorization"));
      handler(request, response);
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

 private:
  httplib::Server server_;
  std::string url_;
  std::thread thread_;
  std::mutex mutex_;
  std::vector<std::string> requests_;
};

/// Serves the sharded tiny checkpoint as the hub does: small files itself, and weights from another server.
class HubTest : public ::testing::Test {
 protected:
  std::string served(const httplib::Request& request) const {
    return contents_of(checkpoint.path() / std::filesystem::path(request.path).filename());
  }

  void answer_as_hub(const httplib::Request& request, httplib::Response& response) {
    const std::string bytes = served(request);
    if (!request.path.starts_with("/tiny/llama/resolve/") || bytes.empty()) {
      response.status = request.path.starts_with("/tiny/gated/") ? 401 : 404;
      return;
    }
    const bool large = request.path.ends_with(".safetensors");
    vlm::Digest digest(large ? EVP_sha256() : EVP_sha1());
    digest.add(large ? bytes : "blob " + std::to_string(bytes.size()) + '\0' + bytes);
    response.set_header("X-Repo-Commit", commit);
    response.set_header(large ? "X-Linked-Etag" : "ETag", '"' + digest.finish() + '"');
    if (large) return response.set_redirect(storage.url() + request.path);
    response.set_content(bytes, "text/plain");
  }

  void answer_as_storage(const httplib::Request& request, httplib::Response& response) {
    std::string bytes = served(request);
    bytes.back() ^= static_cast<char>(damages);
    if (grows && request.method == "GET") bytes += bytes;
    response.set_header("ETag", "\"the storage's own\"");
    const std::size_t limit = std::min<std::size_t>(drops_at, bytes.size());
    response.set_content_provider(bytes.size(), "application/octet-stream",
                                  [bytes, limit](std::size_t offset, std::size_t, httplib::DataSink& sink) {
                                    return offset < limit &&
                                           sink.write(bytes.data() + offset, limit - offset);
                                  });
  }

  std::filesystem::path locate(const std::string& id = "tiny/llama", bool offline = false) {
    return vlm::locate_checkpoint(
        id, {.endpoint = hub.url(), .token = "made-up", .cache = cache.path(), .offline = offline});
  }

  void expect_whole(const std::filesystem::path& folder) const {
    EXPECT_EQ(folder, cache / "models--tiny--llama/snapshots" / commit);
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(vlm_data("llama"))) {
      EXPECT_TRUE(contents_of(folder / file.filename()) == contents_of(file)) << file;
    }
  }

  const CheckpointCopy checkpoint{"llama"};
  std::string commit = std::string(40, 'c');
  std::atomic<bool> damages = false;
  std::atomic<bool> grows = false;
  std::atomic<std::size_t> drops_at = SIZE_MAX;
  ScratchFolder cache;
  LoopbackServer storage{
      [this](const auto& request, auto& response) { answer_as_storage(request, response); }};
  LoopbackServer hub{[this](const auto& request, auto& response) { answer_as_hub(request, response); }};
};

TEST_F(HubTest, DownloadsOnceAndKeepsTheTokenFromOtherServers) {
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), Each(HasSubstr("Bearer made-up")));
  EXPECT_THAT(storage.take_requests(),
              ::testing::AllOf(::testing::SizeIs(4), Each(Not(HasSubstr("made-up")))));
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), ::testing::IsEmpty());
}

TEST_F(HubTest, ResumesAnInterruptedDownload) {
  drops_at = 5000;
  EXPECT_THAT([&] { locate(); }, Refuses("part-1.safetensors stopped at byte 5000"));
  storage.take_requests();
  drops_at = SIZE_MAX;
  expect_whole(locate());
  EXPECT_THAT(storage.take_requests(), Contains(HasSubstr("part-1.safetensors bytes=5000-")));
}

TEST_F(HubTest, KeepsWhatItHadAndShowsNoHalfFileAfterAFullDiskOrAKill) {
  const std::filesystem::path snapshot = cache / "models--tiny--llama/snapshots" / commit;
  for (const auto& [fault, kibibytes] : {std::pair(Fault::kFullDisk, 16), std::pair(Fault::kKill, 32)}) {
    const Outcome outcome = run_until_fault(
        fault, kibibytes,
        {"env", "HF_ENDPOINT=" + hub.url(), "HF_HUB_CACHE=" + cache.path().string(), "HF_HUB_OFFLINE=0",
         "HF_TOKEN=", POLYROPE_VLM, "--model", "tiny/llama", "--prompt", "a"});
    EXPECT_EQ(outcome.status, fault == Fault::kKill ? -1 : 2) << outcome.err;
    EXPECT_EQ(outcome.err.find("disk full") != std::string::npos, fault == Fault::kFullDisk) << outcome.err;
    EXPECT_EQ(contents_of(snapshot / "tokenizer.json"), contents_of(checkpoint / "tokenizer.json"));
    EXPECT_FALSE(is_symlink(snapshot / "part-1.safetensors"));
  }
  storage.take_requests();
  expect_whole(locate());
  EXPECT_THAT(storage.take_requests(), Contains(HasSubstr("part-1.safetensors bytes=32768-")));
}

TEST_F(HubTest, StopsADownloadThatRunsPastItsStatedSize) {
  grows = true;
  EXPECT_THAT([&] { locate(); }, Refuses("part-1.safetensors runs past the 56216 bytes"));
  grows = false;
  expect_whole(locate());
}

TEST_F(HubTest, DiscardsADamagedDownload) {
  damages = true;
  EXPECT_THAT([&] { locate(); }, Refuses("part-1.safetensors is damaged"));
  damages = false;
  expect_whole(locate());
}

TEST_F(HubTest, AsksAgainForAShardThatWasMissing) {
  std::filesystem::rename(checkpoint / "part-2.safetensors", checkpoint / "aside");
  EXPECT_THAT([&] { locate(); }, Refuses("cannot get part-2.safetensors"));
  std::filesystem::rename(checkpoint / "aside", checkpoint / "part-2.safetensors");
  expect_whole(locate());
}

TEST_F(HubTest, FetchesNoWeightsOfAModelThatCannotRun) {
  checkpoint.patch("config.json", R"({"model_type": "mamba"})");
  EXPECT_THAT([&] { locate(); }, Refuses("architecture mamba is not supported"));
  EXPECT_THAT(storage.take_requests(), ::testing::IsEmpty());
}

TEST_F(HubTest, UsesTheCacheOfThePythonClientOffline) {
  EXPECT_THAT([&] { locate("tiny/llama", true); }, Refuses("HF_HUB_OFFLINE"));
  std::filesystem::create_directories(cache / "models--tiny--llama/snapshots");
  std::filesystem::create_directories(cache / "models--tiny--llama/refs");
  std::filesystem::copy(vlm_data("llama"), cache / "models--tiny--llama/snapshots" / commit);
  cache.write("models--tiny--llama/refs/main", commit);
  expect_whole(locate("tiny/llama", true));
  EXPECT_THAT(hub.take_requests(), ::testing::IsEmpty());
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), Each(::testing::StartsWith("HEAD")));
}

TEST_F(HubTest, SaysWhyAModelCannotBeHad) {
  EXPECT_THAT([&] { locate("tiny/absent"); }, Refuses("has no tiny/absent/config.json"));
  EXPECT_THAT([&] { locate("tiny/gated"); }, Refuses("HF_TOKEN"));
  EXPECT_THAT([&] { locate("../tiny"); }, Refuses("no such folder"));
  commit = "../../elsewhere";
  EXPECT_THAT([&] { locate(); }, Refuses("names no commit"));
  EXPECT_TRUE(is_empty(cache.path()));
}

TEST(Hub, ReadsTheEnvironment) {
  setenv("HF_ENDPOINT", "http://127.0.0.1/", 1);
  setenv("HF_TOKEN", "made-up", 1);
  setenv("HF_HOME", "home", 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  unsetenv("HF_HUB_CACHE");
  EXPECT_THAT(vlm::Hub::from_environment(),
              ::testing::FieldsAre("http://127.0.0.1", "made-up", "home/hub", true));
}

}  // namespace
}  // namespace polyrope::testing
