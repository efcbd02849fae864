#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

/// The model's convention as a user would write it: positions, and nothing about images.
std::string positions_only(const Convention& convention) {
  Json document = Json::parse(convention.to_json());
  EXPECT_EQ(document.erase("pictures"), 1);
  return document.dump();
}

TEST(WithConvention, KeepsTheCheckpointsImageSettings) {
  const std::vector<vlm::Part> question{wide_image(), "What?"};
  for (const char* family : {"qwen2_5_vl", "qwen3_vl", "idefics3"}) {
    SCOPED_TRACE(family);
    const vlm::Model stock = tiny_model(family);
    const vlm::Model model = stock.with_convention(Convention::from_json(positions_only(stock.convention())));
    EXPECT_EQ(model.convention().pictures, stock.convention().pictures);
    EXPECT_EQ(model.generate(question, {.max_tokens = 2}).logprobs,
              stock.generate(question, {.max_tokens = 2}).logprobs);
  }
}

TEST(WithConvention, RefusesOneThatCannotFit) {
  const vlm::Model model = tiny_model("qwen3_vl");
  EXPECT_THAT([&] { model.with_convention(Convention::load("qwen3-vl")); }, Refuses("head_dim is 128"));
  EXPECT_THAT(
      [&] { model.with_convention(Convention::load(vlm_data("qwen3_vl"), {.tower = Tower::kVision})); },
      Refuses("is a vision encoder's"));
}

TEST(VlmProgram, TakesAConventionFile) {
  const vlm::Model stock = tiny_model("qwen3_vl");
  Convention flat = stock.convention();
  flat.placement.image.rule = Rule::kFlat;
  const ScratchFolder folder;
  const Json answer = Json::parse(
      run_program({POLYROPE_VLM, "--model", vlm_data("qwen3_vl"), "--convention",
                   folder.write("flat.json", positions_only(flat)), "--image", vlm_data("wide.png"),
                   "--prompt", "What?", "--max-tokens", "2", "--precision", "f32", "--json"})
          .out);

  const std::vector<vlm::Part> question{wide_image(), "What?"};
  const auto logprobs = answer["logprobs"].get<std::vector<double>>();
  EXPECT_THAT(logprobs,
              AllNear(stock.with_convention(flat).generate(question, {.max_tokens = 2}).logprobs, 1e-6));
  EXPECT_THAT(logprobs, ::testing::Not(AllNear(stock.generate(question, {.max_tokens = 2}).logprobs, 1e-4)));
}

}  // namespace
}  // namespace polyrope::testing
