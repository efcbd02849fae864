#include "vlm/hub/mock_hub.h"

namespace polyrope::testing {
namespace {

TEST_F(HubTest, DownloadsOnceAndKeepsTheTokenFromOtherServers) {
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), Each(HasSubstr("Bearer made-up")));
  // For each shard: the header's length, the header, and the file.
  EXPECT_THAT(storage.take_requests(),
              AllOf(::testing::SizeIs(6), Each(StartsWith("GET")), Each(Not(HasSubstr("made-up")))));
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), ElementsAre(StartsWith("HEAD /tiny/llama/resolve/main/config.json")));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(HubTest, FollowsARenamedRepositoryWithTheToken) {
  hub.override_with([](const httplib::Request& request, httplib::Response& response) {
    if (!request.path.starts_with("/tiny/old/")) return false;
    response.set_redirect("/tiny/llama/" + request.path.substr(10), 307);
    return true;
  });
  EXPECT_EQ(contents_of(locate("tiny/old") / "part-2.safetensors"),
            contents_of(checkpoint / "part-2.safetensors"));
  EXPECT_THAT(hub.take_requests(), Each(HasSubstr("Bearer made-up")));
}

TEST_F(HubTest, FollowsAMirrorToAnotherHubWithoutTheToken) {
  const LoopbackServer mirror(
      [&](const auto& request, auto& response) { response.set_redirect(hub.url() + request.path, 308); });
  options.endpoint = mirror.url();
  expect_whole(locate());
  EXPECT_THAT(hub.take_requests(), Each(Not(HasSubstr("made-up"))));
}

TEST_F(HubTest, TakesAMirrorsOwnTagsButNoPathAsAName) {
  const auto describe_config = [&](const std::string& etag, const std::string& named_commit) {
    hub.override_with([=, this](const httplib::Request& request, httplib::Response& response) {
      if (!request.path.ends_with("/config.json")) return false;
      response.headers = {{"ETag", etag}, {"X-Repo-Commit", named_commit}};
      response.set_content(served(request), "application/octet-stream");
      return true;
    });
  };
  describe_config("../../elsewhere", commit());
  EXPECT_THAT([&] { locate(); }, Refuses("names no ETag"));
  describe_config("5d41-2a", "../../elsewhere");
  EXPECT_THAT([&] { locate(); }, Refuses("names no commit"));
  EXPECT_TRUE(is_empty(cache.path()));
  describe_config("W/\"5d41-2a\"", commit());
  expect_whole(locate());
  EXPECT_TRUE(exists(cached("blobs/5d41-2a")));
}

TEST_F(HubTest, RetriesABusyServer) {
  for (const int status : {408, 429, 500, 502, 503, 504}) {
    for (const char* request :
         {"HEAD .*/config.json", "HEAD .*/tokenizer_config.json", "GET .*/tokenizer.json"}) {
      std::filesystem::remove_all(cached(""));
      hub.fail(request, status, 2);
      storage.fail("part-2", status, 1);
      expect_whole(locate());
    }
  }
}

TEST_F(HubTest, BacksOffAndThenGivesUp) {
  hub.fail("", 503);
  EXPECT_THAT([&] { locate(); }, Refuses("out of reach: HTTP 503"));
  using ::testing::EndsWith;
  EXPECT_THAT(warnings, ElementsAre(EndsWith("0.001 s"), EndsWith("0.002 s"), EndsWith("0.004 s"),
                                    EndsWith("0.008 s"), EndsWith("0.008 s")));
  EXPECT_EQ(hub.take_requests().size(), 6);
}

TEST_F(HubTest, WaitsAsLongAsTheServerAsks) {
  options.on_warning = [](std::string_view warning) {
    throw Error(std::string(warning));
  };  // before the wait
  hub.fail("", 503, 1, {{"Retry-After", "30"}});
  EXPECT_THAT([&] { locate(); }, Refuses("retry 1 of 5 in 30 s"));
  hub.fail("", 429, 1, {{"RateLimit", R"("resolvers"; r=0; t=55)"}});
  EXPECT_THAT([&] { locate(); }, Refuses("retry 1 of 5 in 56 s"));
  hub.fail("", 429, 1, {{"Retry-After", "86400"}});
  EXPECT_THAT([&] { locate(); }, Refuses("asks for another try in 86400 s"));
}

TEST_F(HubTest, NeverTakesAFailedRequestForAMissingTemplate) {
  for (const int status : {403, 503}) {
    hub.fail("tokenizer_config.json", status);
    EXPECT_THAT([&] { locate(); }, Refuses("cannot get tokenizer_config.json"));
  }
  EXPECT_THAT(storage.take_requests(), IsEmpty());
}

TEST_F(HubTest, ResumesAnInterruptedDownload) {
  drops_at = 5000;
  EXPECT_THAT([&] { locate(); }, Refuses("part-1.safetensors stopped at byte 5000"));
  storage.take_requests();
  drops_at = SIZE_MAX;
  expect_whole(locate());
  EXPECT_THAT(storage.take_requests(), Contains(HasSubstr("part-1.safetensors bytes=5000-")));
}

TEST_F(HubTest, StartsAgainIfTheServerCannotResumeOrTheKeptPartIsDamaged) {
  for (const bool resumes : {true, false}) {
    std::filesystem::remove_all(cached(""));
    drops_at = 5000;
    EXPECT_THAT([&] { locate(); }, Refuses("stopped at byte 5000"));
    drops_at = SIZE_MAX;
    for (const std::filesystem::path& blob : std::filesystem::directory_iterator(cached("blobs"))) {
      if (blob.extension() == ".incomplete") std::ofstream(blob) << "other bytes";
    }
    storage.override_with([resumes](const httplib::Request& request, httplib::Response&) {
      if (!resumes) const_cast<httplib::Request&>(request).ranges.clear();
      return false;
    });
    expect_whole(locate());
  }
}

TEST_F(HubTest, KeepsWhatItHadAndShowsNoHalfFileAfterAFullDiskOrAKill) {
  const std::filesystem::path snapshot = cached("snapshots") / commit();
  for (const auto& [fault, kibibytes] : {std::pair(Fault::kFullDisk, 16), std::pair(Fault::kKill, 32)}) {
    const Outcome outcome = run_until_fault(fault, kibibytes, command());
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

TEST_F(HubTest, FetchesNoWeightsOfAModelThatCannotRun) {
  const auto expect_refused = [&](const std::string& file, const std::string& change,
                                  const std::string& cause) {
    const std::string before = contents_of(checkpoint / file);
    checkpoint.patch(file, change);
    ++commit_digit;
    EXPECT_THAT([&] { locate(); }, Refuses(cause));
    EXPECT_THAT(run_program(command()).err, HasSubstr(cause));
    checkpoint.write(file, before);
  };
  commit_digit = '0';
  expect_refused("config.json", R"({"model_type": "mamba"})", "mamba");
  expect_refused("config.json", R"({"rope_scaling": {"rope_type": "spiral"}, "rope_parameters": null})",
                 "spiral");
  expect_refused("tokenizer.json", R"({"model": {"type": "Unigram"}})", "Unigram");
  EXPECT_THAT(storage.take_requests(), IsEmpty());
}

TEST_F(HubTest, FetchesNoWeightsForATemplateOrAFlagThatWouldBeRefused) {
  checkpoint.write("chat_template.jinja", "{% include 'other' %}");
  EXPECT_THAT(run_program(command()).err, HasSubstr("include"));
  checkpoint.write("chat_template.jinja", "{{ messages[0].role.swapcase() }}");
  ++commit_digit;
  EXPECT_THAT(run_program(command()).err, HasSubstr("swapcase"));
  EXPECT_THAT(run_program(command({"--raw", "--scaling=spiral"})).err, HasSubstr("spiral"));
  EXPECT_THAT(storage.take_requests(), IsEmpty());
  EXPECT_EQ(run_program(command({"--raw"})).status, 0);
}

TEST_F(HubTest, SaysWhyAModelCannotBeHadAndNeverShowsTheToken) {
  const auto refuses = [](const std::string& cause) {
    return AllOf(Refuses(cause), Not(Refuses("made-up")));
  };
  EXPECT_THAT([&] { locate("tiny/absent"); }, refuses("check the id"));
  EXPECT_THAT([&] { locate("../tiny"); }, refuses("no such folder"));
  hub.fail("", 403, 9, {{"X-Error-Code", "GatedRepo"}, {"X-Error-Message", "made-up may not"}});
  EXPECT_THAT([&] { locate(); }, refuses("accept its terms"));
  hub.fail("", 404, 9, {{"X-Error-Code", "RevisionNotFound"}});
  EXPECT_THAT([&] { locate(); }, refuses("has no revision main"));
  hub.fail("", 404, 9, {{"X-Error-Code", "EntryNotFound"}});
  EXPECT_THAT([&] { locate(); }, refuses("GGUF"));
  options.token = "made-up\r\nHeader: more";
  EXPECT_THAT([&] { locate(); }, refuses("token has a blank"));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_TRUE(is_empty(cache.path()));
}

TEST_F(HubTest, NeverShowsTheEndpointsPassword) {
  for (const std::string login : {"me:secret@", "me:p%40secret@", "secret@"}) {
    options.endpoint = std::string(hub.url()).insert(std::strlen("http://"), login);
    for (const int status : {200, 401, 404, 503}) {
      hub.fail("", status);
      EXPECT_THAT([&] { locate(); }, AllOf(Refuses(hub.url()), Not(Refuses("secret"))));
    }
  }
  EXPECT_THAT(warnings, Each(Not(HasSubstr("secret"))));
}

TEST(Checkpoint, SaysWhatIsWrongWithALocalPath) {
  const ScratchFolder folder;
  const auto refusal_of = [](const std::filesystem::path& path) {
    return [path] { vlm::locate_checkpoint(path, {}); };
  };
  EXPECT_THAT(refusal_of(folder.write("Model-Q4.GGUF", "GGUF")), Refuses("GGUF is not supported"));
  EXPECT_THAT(refusal_of(folder.path()), Refuses("GGUF is not supported"));
  EXPECT_THAT(refusal_of(folder.write("model.safetensors", "")), Refuses("give the checkpoint's folder"));
  EXPECT_EQ(vlm::locate_checkpoint(folder.write("config.json", "{}"), {}), folder.path());
  EXPECT_THAT([&] { vlm::Model::load(folder.path(), {.revision = "v2"}); }, Refuses("has no revision v2"));
}

}  // namespace
}  // namespace polyrope::testing
