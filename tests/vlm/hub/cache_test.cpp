#include <sys/file.h>

#include <future>

#include "base/descriptor.h"
#include "vlm/hub/mock_hub.h"

namespace polyrope::testing {
namespace {

TEST_F(HubTest, RemembersOnlyWhatTheHubItselfCallsMissing) {
  const std::filesystem::path absent = cached(".no_exist") / commit();
  hub.fail("tokenizer_config.json", 404, 1, {{"X-Error-Code", "EntryNotFound"}});  // of no commit
  EXPECT_FALSE(exists(locate() / "tokenizer_config.json"));
  EXPECT_FALSE(exists(absent / "tokenizer_config.json"));
  EXPECT_TRUE(exists(absent / "chat_template.jinja"));
  expect_whole(locate());
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(HubTest, TakesABare404ForAMissingFileUnlessThatLosesTheTemplate) {
  hub.fail("tokenizer_config.json", 404, 1000, {{"X-Repo-Commit", commit()}});
  EXPECT_THAT([&] { locate(); }, Refuses("may have tokenizer_config.json"));
  EXPECT_THAT(storage.take_requests(), IsEmpty());
  hub.fail("tokenizer_config.json", 404, 1);
  expect_whole(locate());
  EXPECT_THAT(warnings, IsEmpty());

  std::filesystem::remove_all(cached(".no_exist"));
  hub.fail("chat_template|processor", 404);
  expect_whole(locate());
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_FALSE(exists(cached(".no_exist") / commit() / "chat_template.jinja"));
}

TEST_F(HubTest, NeverSkipsATemplateThatTheCacheLacksSilently) {
  checkpoint.write("chat_template.jinja", "{{ messages[0].content }}");
  const std::filesystem::path file = locate() / "chat_template.jinja";
  for (const char* request : {"config.json", "chat_template.jinja"}) {
    std::filesystem::remove(file);
    hub.fail(request, 429, 1);
    expect_whole(locate());
  }
  std::filesystem::remove(file);
  hub.fail("chat_template.jinja", 503);
  EXPECT_THAT([&] { locate(); }, Refuses("cannot get chat_template.jinja"));

  hub.fail("", 503);
  for (const bool offline : {false, true}) {
    warnings.clear();
    options.offline = offline;
    locate();
    EXPECT_THAT(warnings, Contains(HasSubstr("may have chat_template.jinja, which the cache lacks")));
  }
  std::vector<std::string> quiet = command({"--quiet"});
  quiet.insert(quiet.begin() + 2, "HF_HUB_OFFLINE=1");
  EXPECT_THAT(run_program(quiet).err, HasSubstr("may have chat_template.jinja"));
}

TEST_F(HubTest, AsksAgainForAShardThatWasMissing) {
  hub.fail("part-2", 404, 1, {{"X-Error-Code", "EntryNotFound"}});
  EXPECT_THAT([&] { locate(); }, Refuses("cannot get part-2.safetensors"));
  expect_whole(locate());
}

TEST_F(HubTest, FollowsABranchAndDownloadsOnlyWhatChanged) {
  const std::filesystem::path first = locate();
  storage.take_requests();
  commit_digit = 'd';
  checkpoint.patch("config.json", R"({"note": "newer"})");

  hub.fail("HEAD .*part-2", 500);
  EXPECT_THAT([&] { locate(); }, Refuses("HTTP 500"));
  EXPECT_EQ(contents_of(cached("refs/main")), first.filename());
  hub.override_with({});
  expect_whole(locate());
  EXPECT_EQ(contents_of(cached("refs/main")), commit());
  EXPECT_THAT(storage.take_requests(), IsEmpty());

  hub.take_requests();
  options.revision = first.filename();
  EXPECT_EQ(locate(), first);
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubTest, TakesARevision) {
  EXPECT_EQ(run_program(command({"--revision", "refs/pr/7"})).status, 0);
  EXPECT_THAT(hub.take_requests()[0], HasSubstr("/resolve/refs%2Fpr%2F7/config.json"));
  EXPECT_EQ(contents_of(cached("refs/refs/pr/7")), commit());
  EXPECT_FALSE(exists(cached("refs/main")));
  for (const char* revision : {"", "../main", "/main", "a/../../b"}) {
    options.revision = revision;
    EXPECT_THAT([&] { locate(); }, Refuses("is not the name of a branch"));
  }
}

TEST_F(HubTest, UsesTheCachedCopyAtOnceIfTheHubFails) {
  locate();
  hub.take_requests();
  hub.fail("", 503);
  expect_whole(locate());
  EXPECT_EQ(hub.take_requests().size(), 1);
  EXPECT_THAT(warnings, ElementsAre(StartsWith("using the cached tiny/llama")));
}

TEST_F(HubTest, UsesTheCacheOfThePythonClientOffline) {
  options.offline = true;
  EXPECT_THAT([&] { locate(); }, Refuses("HF_HUB_OFFLINE"));
  std::filesystem::create_directories(cached("snapshots"));
  std::filesystem::create_directories(cached("refs"));
  std::filesystem::copy(vlm_data("llama"), cached("snapshots") / commit());
  std::ofstream(cached("refs/main")) << commit();
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), IsEmpty());
  options.offline = false;
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), Each(StartsWith("HEAD")));
}

TEST_F(HubTest, MendsADeletedBlobAndDoesWithoutLinks) {
  const std::filesystem::path folder = locate();
  EXPECT_EQ(read_symlink(folder / "part-1.safetensors").parent_path(), "../../blobs");
  std::filesystem::remove(canonical(folder / "part-1.safetensors"));
  std::filesystem::remove(folder / "part-2.safetensors");
  options.symlinks = false;
  expect_whole(locate());
  EXPECT_FALSE(is_symlink(folder / "part-1.safetensors") || is_symlink(folder / "part-2.safetensors"));
}

TEST_F(HubTest, WaitsForTheLockThatThePythonClientHolds) {
  vlm::Digest digest;
  digest.add(contents_of(checkpoint / "part-1.safetensors"));
  const std::filesystem::path locks = cache / ".locks/models--tiny--llama";
  std::filesystem::create_directories(locks);
  std::optional<Descriptor> lock(std::in_place, locks / (digest.finish() + ".lock"), O_RDWR | O_CREAT);
  ASSERT_EQ(flock(lock->number(), LOCK_EX), 0);
  options.on_warning = [&](std::string_view warning) {
    EXPECT_THAT(warning, HasSubstr("another program that downloads part-1.safetensors"));
    EXPECT_THAT(take_downloads(), IsEmpty());
    lock.reset();
  };
  expect_whole(locate());
  EXPECT_FALSE(lock.has_value());
}

TEST_F(HubTest, ServesSeveralFirstRunsAtOnceWithOneDownload) {
  options.on_warning = {};
  for (int round = 0; round < 5; ++round) {
    std::filesystem::remove_all(cached(""));
    std::array<std::future<void>, 3> runs;
    for (auto& run : runs) run = std::async(std::launch::async, [&] { expect_whole(locate()); });
    for (auto& run : runs) run.get();
    EXPECT_EQ(take_downloads().size(), 2);
  }
}

}  // namespace
}  // namespace polyrope::testing
