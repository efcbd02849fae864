#include "polyrope/safetensors.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

TEST(Weights, ThatAreCutShortWhileTheyLoadAreRefused) {
  for (const Index tensors_read : {0, 5, 20}) {
    for (const std::uintmax_t lost_bytes : {1, 50'000}) {
      const CheckpointCopy checkpoint("qwen2");
      const std::filesystem::path file = checkpoint / "model.safetensors";
      const auto cut = [&](std::string_view, Index done, Index) {
        if (done == tensors_read) resize_file(file, file_size(file) - lost_bytes);
      };
      EXPECT_THAT([&] { vlm::Model::load(checkpoint.path(), {.progress = cut}); },
                  Refuses("model.safetensors: the file was cut short"));
    }
  }
}

TEST(Weights, LoadBesideAnUnusedTensorOfAnUnknownType) {
  const CheckpointCopy checkpoint("qwen2");
  const std::filesystem::path file = checkpoint / "model.safetensors";
  const Safetensors original(file);
  const std::array<std::byte, 3> extra{};
  std::map<std::string, StoredTensor> tensors{{"unused", {"U8", {3}, extra}}};
  for (const std::string& name : original.names()) tensors[name] = original.at(name);
  write_safetensors(file, tensors);
  std::string bytes = contents_of(file);
  checkpoint.write("model.safetensors", bytes.replace(bytes.find("\"U8\""), 4, "\"F4\""));
  EXPECT_EQ(checkpoint.load().generate({"a"}, {.max_tokens = 3}).logprobs,
            tiny_model("qwen2").generate({"a"}, {.max_tokens = 3}).logprobs);
}

}  // namespace
}  // namespace polyrope::testing
