#include "polyrope/safetensors.h"
#include "vlm/check_tensors.h"
#include "vlm/hub/file_names.h"
#include "vlm/hub/mock_hub.h"

namespace polyrope::testing {
namespace {

using StoredTensors = std::map<std::string, StoredTensor>;

/// Applies `change` to the tensors of the shard that has `name`.
void change_shard_with(const std::filesystem::path& folder, const std::string& name,
                       const std::function<void(StoredTensors&)>& change) {
  for (const std::string& file : vlm::shard_names(folder)) {
    const Safetensors shard(folder / file);
    if (!shard.contains(name)) continue;
    StoredTensors tensors;
    for (const std::string& tensor : shard.names()) tensors[tensor] = shard.at(tensor);
    change(tensors);
    write_safetensors(folder / file, tensors);
  }
}

void remove_tensor(const std::filesystem::path& folder, const std::string& name) {
  change_shard_with(folder, name, [&](StoredTensors& tensors) { tensors.erase(name); });
}

TensorShapes shapes_in_folder(const std::filesystem::path& folder) {
  TensorShapes shapes;
  for (const std::string& file : vlm::shard_names(folder)) shapes.merge(read_tensor_shapes(folder / file));
  return shapes;
}

std::vector<std::string> tiny_checkpoints() {
  std::vector<std::string> names;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator(vlm_data(""))) {
    if (exists(folder / "config.json")) names.push_back(folder.filename());
  }
  std::ranges::sort(names);
  return names;
}

class TensorCheck : public HubTest {
 protected:
  static constexpr const char* kNorm = "model.norm.weight";
  static constexpr const char* kNoNorm = "tiny/llama: there is no tensor model.norm.weight";

  void expect_refused_early(const std::string& cause) {
    EXPECT_THAT([&] { locate(); }, Refuses(cause));
    EXPECT_EQ(weights_bytes_served, 0);
  }
};

class TensorCheckOf : public TensorCheck, public ::testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Tiny, TensorCheckOf, ::testing::ValuesIn(tiny_checkpoints()),
                         [](const auto& test) { return test.param; });

TEST_P(TensorCheckOf, EachTensorThatLoadingNeeds) {
  const std::filesystem::path folder = vlm_data(GetParam());
  const TensorShapes good = shapes_in_folder(folder);
  EXPECT_NO_THROW(vlm::check_tensors(folder, "id", good));
  for (const auto& [name, shape] : good) {
    SCOPED_TRACE(name);
    TensorShapes broken = good;
    const auto check = [&] { vlm::check_tensors(folder, "id", broken); };
    broken.erase(name);
    if (!::testing::Value(check, Refuses("id: there is no tensor"))) {
      const CheckpointCopy copy(GetParam());
      remove_tensor(copy.path(), name);
      EXPECT_NO_THROW(check());
      EXPECT_NO_THROW(copy.load());
      continue;
    }
    broken[name] = Shape{shape->tokens + 1, 1, shape->channels};
    EXPECT_THAT(check, Refuses("id: tensor " + name + " has the shape"));
  }
}

TEST_P(TensorCheckOf, AHubModelComesBeforeItsWeights) {
  const auto serve_afresh = [&] {
    std::filesystem::remove_all(checkpoint.path());
    std::filesystem::copy(vlm_data(GetParam()), checkpoint.path());
    ++commit_digit;
  };
  commit_digit = '0';
  serve_afresh();
  const TensorShapes shapes = shapes_in_folder(checkpoint.path());
  const std::string name = std::ranges::find_if(shapes, [](const auto& tensor) {
                             return tensor.first.ends_with("layers.0.mlp.down_proj.weight");
                           })->first;
  change_shard_with(checkpoint.path(), name, [&](StoredTensors& tensors) {
    tensors[name].shape = {shapes.at(name)->tokens * shapes.at(name)->channels};
  });
  expect_refused_early("tiny/llama: tensor " + name + " has the shape 1 x ");
  remove_tensor(checkpoint.path(), name);
  expect_refused_early("tiny/llama: there is no tensor " + name);
  serve_afresh();
  expect_whole(locate());
}

TEST_F(TensorCheck, NamesATypeThatCannotBeLoaded) {
  change_shard_with(checkpoint.path(), kNorm, [](StoredTensors& tensors) {
    tensors[kNorm] = {"I8", {std::ssize(tensors[kNorm].bytes)}, tensors[kNorm].bytes};
  });
  expect_refused_early("tiny/llama: tensor 'model.norm.weight' is I8");
}

TEST_F(TensorCheck, RunsUnlessItIsTurnedOff) {
  remove_tensor(checkpoint.path(), kNorm);
  EXPECT_THAT(run_program(command()).err, HasSubstr(kNoNorm));
  const auto check_model = [](const auto& folder) { vlm::Model::check(folder); };
  EXPECT_THAT([&] { vlm::locate_checkpoint("tiny/llama", options, {}, check_model); }, Refuses(kNoNorm));
  EXPECT_EQ(weights_bytes_served, 0);

  storage.take_requests();
  int checks = 0;
  options.checks_tensors = false;
  expect_whole(vlm::locate_checkpoint("tiny/llama", options, {}, [&](const auto&) { ++checks; }));
  EXPECT_EQ(checks, 1);
  EXPECT_EQ(storage.take_requests().size(), 2);
}

TEST_F(TensorCheck, ReadsCachedShardsFromTheCache) {
  std::filesystem::remove(canonical(locate() / "part-2.safetensors"));
  checkpoint.patch("config.json", R"({"num_hidden_layers": 9})");
  for (const bool in_snapshot : {false, true}) {
    commit_digit = 'd';
    if (in_snapshot) std::filesystem::copy(checkpoint / "part-1.safetensors", cached("snapshots") / commit());
    storage.take_requests();
    weights_bytes_served = 0;
    expect_refused_early("there is no tensor model.layers.");
    EXPECT_THAT(storage.take_requests(), ElementsAre(HasSubstr("part-2.safetensors bytes=0-7 "),
                                                     HasSubstr("part-2.safetensors bytes=0-")));
  }
}

TEST_F(TensorCheck, RetriesABusyServer) {
  remove_tensor(checkpoint.path(), kNorm);
  storage.fail("part-2", 503, 2);
  expect_refused_early(kNoNorm);
  EXPECT_EQ(warnings.size(), 2);
}

TEST_F(TensorCheck, StopsAfterTheHeaderIfTheServerIgnoresRange) {
  constexpr Index kBytes = Index{32} << 20;  // far more than a socket's buffers hold
  const std::vector<std::byte> zeros(kBytes);
  change_shard_with(checkpoint.path(), kNorm,
                    [&](StoredTensors& tensors) { tensors["unused"] = {"U8", {kBytes}, zeros}; });
  remove_tensor(checkpoint.path(), kNorm);
  storage.override_with([](const httplib::Request& request, httplib::Response&) {
    const_cast<httplib::Request&>(request).ranges.clear();
    return false;
  });
  EXPECT_THAT([&] { locate(); }, Refuses(kNoNorm));
  EXPECT_EQ(storage.take_requests().size(), 2);
  EXPECT_LT(weights_bytes_served, kBytes / 2);
}

TEST_F(TensorCheck, AsksForNoHeaderOfAnAbsurdLength) {
  hub.override_with([this](const httplib::Request& request, httplib::Response& response) {
    answer_as_hub(request, response);
    if (response.headers.erase("X-Linked-Size") > 0) response.set_header("X-Linked-Size", "5000000000");
    return true;
  });
  const std::string shard = "part-1.safetensors";
  std::string bytes = contents_of(checkpoint / shard);
  for (const std::uint64_t length : {0UL, 17UL << 20, 1UL << 40, ~0UL}) {
    std::filesystem::remove_all(cached(""));
    std::memcpy(bytes.data(), &length, sizeof length);
    checkpoint.write(shard, bytes);
    EXPECT_THAT([&] { locate(); }, Refuses("the download of part-1.safetensors is damaged"));
    EXPECT_THAT(storage.take_requests(), ElementsAre(HasSubstr("bytes=0-7 "), Not(HasSubstr("bytes="))));
  }
}

TEST_F(TensorCheck, IsSkippedIfAHeaderCannotBeHad) {
  // The last answer has a fair length, and then no JSON.
  const std::string garbage = std::string("\4\0\0\0\0\0\0\0", 8) + "page";
  for (const int status : {403, 416, 503, 206}) {
    std::filesystem::remove_all(cached(""));
    storage.override_with([=](const httplib::Request& request, httplib::Response& response) {
      if (request.ranges.empty() || !request.path.ends_with("part-2.safetensors")) return false;
      response.status = status;
      response.set_content(garbage, "text/html");
      return true;
    });
    expect_whole(locate());
  }
}

}  // namespace
}  // namespace polyrope::testing
