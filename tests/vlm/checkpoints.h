#pragma once

#include <nlohmann/json.hpp>

#include "polyrope/image.h"
#include "polyrope/vlm/chat.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {

using Ids = std::vector<TokenId>;
using Json = nlohmann::json;

inline std::string vlm_data(const std::string& name) { return POLYROPE_TEST_DATA "/vlm/" + name; }

/// What transformers answered: see make_data.py.
inline Json expected_answers() { return Json::parse(contents_of(vlm_data("expected.json"))); }

inline vlm::Model tiny_model(const std::string& family, Type precision = Type::kF32) {
  return vlm::Model::load(vlm_data(family), {.precision = precision});
}

inline cv::Mat wide_image() { return read_image(vlm_data("wide.png")); }
inline cv::Mat tall_image() { return read_image(vlm_data("tall.png")); }

/// A copy of a tiny checkpoint, to change or damage.
class CheckpointCopy : public ScratchFolder {
 public:
  explicit CheckpointCopy(const std::string& family) { std::filesystem::copy(vlm_data(family), path()); }

  void patch(const std::string& name, const std::string& change) const {
    Json file = Json::parse(contents_of(path() / name));
    file.merge_patch(Json::parse(change));
    write(name, file.dump());
  }
  vlm::Model load() const { return vlm::Model::load(path(), {.precision = Type::kF32}); }
};

/// Makes a tiny checkpoint repeat `text`, whatever it is asked: with a final norm of zero all logits tie, and
/// greedy decoding takes token 0.
inline void script(const CheckpointCopy& copy, const std::string& text) {
  std::string file = contents_of(copy / "model.safetensors");
  const std::size_t header_bytes = *reinterpret_cast<const std::uint64_t*>(file.data());
  const Json header = Json::parse(file.substr(8, header_bytes));
  const std::vector<std::size_t> norm = header.at("model.language_model.norm.weight")["data_offsets"];
  std::fill_n(&file[8 + header_bytes + norm[0]], norm[1] - norm[0], 0);
  copy.write("model.safetensors", file);

  Json tokenizer = Json::parse(contents_of(copy / "tokenizer.json"));
  tokenizer["added_tokens"].push_back({{"id", 0}, {"content", text}, {"special", false}});
  copy.write("tokenizer.json", tokenizer.dump());
}

template <class Numbers>
auto AllNear(const Numbers& expected, double tolerance) {
  return ::testing::Pointwise(::testing::DoubleNear(tolerance),
                              std::vector<double>(expected.begin(), expected.end()));
}

}  // namespace polyrope::testing
