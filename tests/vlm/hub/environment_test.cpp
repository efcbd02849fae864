#include <gmock/gmock.h>
#include <unistd.h>

#include "polyrope/vlm/hub.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

/// Hub::from_environment() as it would be if `variables` were the whole environment.
vlm::Hub hub_with(std::vector<std::string> variables) {
  variables.emplace_back("HOME=/no/home");
  std::vector<char*> pointers(variables.size() + 1);
  for (std::size_t i = 0; i < variables.size(); ++i) pointers[i] = variables[i].data();
  char** real = std::exchange(environ, pointers.data());
  vlm::Hub hub = vlm::Hub::from_environment();
  environ = real;
  return hub;
}

TEST(HubEnvironment, PlacesTheCacheAsThePythonClientDoes) {
  EXPECT_EQ(hub_with({}).cache, "/no/home/.cache/huggingface/hub");
  EXPECT_EQ(hub_with({"XDG_CACHE_HOME=/x"}).cache, "/x/huggingface/hub");
  EXPECT_EQ(hub_with({"XDG_CACHE_HOME=/x", "HF_HOME=~/hf"}).cache, "/no/home/hf/hub");
  EXPECT_EQ(hub_with({"HF_HOME=/h", "HUGGINGFACE_HUB_CACHE=/old"}).cache, "/old");
  EXPECT_EQ(hub_with({"HF_HUB_CACHE=~", "HUGGINGFACE_HUB_CACHE=/old"}).cache, "/no/home");
  EXPECT_EQ(hub_with({"HF_HUB_CACHE=$A/${A}x/$B/${A/$", "A=$a"}).cache, "$a/$ax/$B/${A/$");
  EXPECT_EQ(hub_with({"HF_HUB_CACHE=~no-such-user/~"}).cache, "~no-such-user/~");
  EXPECT_TRUE(hub_with({"HF_HUB_CACHE=~root/c"}).cache.is_absolute());
}

TEST(HubEnvironment, ReadsSwitchesAndNumbers) {
  for (const std::string yes : {"1", "Yes", "oN", "TRUE"}) {
    EXPECT_TRUE(hub_with({"HF_HUB_OFFLINE=" + yes}).offline);
    EXPECT_TRUE(hub_with({"HF_HUB_OFFLINE=", "TRANSFORMERS_OFFLINE=" + yes}).offline);
  }
  for (const std::string no : {"0", "false", "2", "y"}) {
    EXPECT_FALSE(hub_with({"HF_HUB_OFFLINE=" + no, "TRANSFORMERS_OFFLINE=1"}).offline);
  }
  const vlm::Hub hub =
      hub_with({"HF_ENDPOINT=http://127.0.0.1//", "HF_HUB_ETAG_TIMEOUT=3", "HF_HUB_DOWNLOAD_TIMEOUT=0",
                "HF_HUB_DISABLE_SYMLINKS=1", "HF_HUB_DISABLE_PROGRESS_BARS=1"});
  EXPECT_EQ(hub.endpoint, "http://127.0.0.1");
  EXPECT_EQ(hub.etag_timeout.count(), 3);
  EXPECT_EQ(hub.download_timeout.count(), 10);
  EXPECT_FALSE(hub.symlinks || hub.reports_progress);
}

TEST(HubEnvironment, FindsTheTokenWhereThePythonClientDoes) {
  const ScratchFolder folder;
  const std::string home = "HF_HOME=" + folder.path().string();
  EXPECT_EQ(hub_with({home}).token, "");
  folder.write("token", " saved\r\n");
  folder.write("other", "\uFEFFelsewhere");
  folder.write("stored_tokens", "[oauth-worker]\nhf_token = first\n\n[oauth-work]\nhf_token = second\n");
  EXPECT_EQ(hub_with({home}).token, "saved");
  EXPECT_EQ(hub_with({home, "HF_TOKEN= "}).token, "saved");
  EXPECT_EQ(hub_with({home, "HF_TOKEN_PATH=$HF_HOME/other"}).token, "elsewhere");
  EXPECT_EQ(hub_with({home, "HUGGING_FACE_HUB_TOKEN=old"}).token, "old");
  EXPECT_EQ(hub_with({home, "HUGGING_FACE_HUB_TOKEN=old", "HF_TOKEN=new\n"}).token, "new");
  EXPECT_EQ(hub_with({home, "HF_TOKEN=new", "HF_PROFILE=work"}).token, "second");
  EXPECT_EQ(hub_with({home, "HF_TOKEN=new", "HF_PROFILE=play"}).token, "");
  EXPECT_EQ(hub_with({home, "HF_TOKEN=new", "HF_HUB_DISABLE_IMPLICIT_TOKEN=on"}).token, "");
}

}  // namespace
}  // namespace polyrope::testing
