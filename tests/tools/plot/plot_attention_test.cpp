#include "polyrope/safetensors.h"
#include "polyrope/sequence.h"
#include "support/tensor.h"
#include "tools/plot/plot.h"

namespace polyrope::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class PlotAttention : public PlotCommand {
 protected:
  static std::string data(const std::string& name) { return POLYROPE_TEST_DATA "/vlm/" + name; }

  /// Those of every panel, row by row.
  static Numbers cells_of(const Json& figure) {
    Numbers cells;
    for (const Json& panel : figure["panels"]) {
      for (const Json& row : panel["percentages"]) cells.insert(cells.end(), row.begin(), row.end());
    }
    return cells;
  }

  Words over_image(const Words& words) const {
    return Words{"attention", "--image", data("wide.png")} + words;
  }

  /// Writes random tensors, and returns the oracle's percentages for one query, as the mean of two heads.
  Numbers write_tensors(const Convention& convention, const Coordinates& positions, Index slot, Index seen) {
    std::mt19937 random(3);
    const RotaryTable table = convention.table();
    const Tensor q = Tensor::random(random, {positions.rows(), 2, table.head_dim});
    const Tensor k = Tensor::random(random, {positions.rows(), 1, table.head_dim});
    const StoredTensor places{"F64",
                              {positions.rows(), positions.cols()},
                              std::as_bytes(std::span(positions.data(), positions.size()))};
    write_safetensors(folder / "in", {{"q", stored(q)}, {"k", stored(k)}, {"positions", places}});
    const reference::Matrix out =
        reference::attention({.q = reference::rotated(q.values(), table, positions).row(slot),
                              .k = reference::rotated(k.values(), table, positions).topRows(seen),
                              .v = reference::Matrix::Identity(seen, seen),
                              .heads = 2})
            .out;
    const Eigen::RowVectorXd mean = 50 * (out.leftCols(seen) + out.rightCols(seen));
    return {mean.begin(), mean.end()};
  }

  Words with_prompt_tensors(Numbers* expected = nullptr) {
    Sequence prompt(Convention::load("qwen3-vl"));
    for (const Segment& segment : {text(2), image({2, 3}), text(2)}) prompt.add(segment);
    const Numbers all = write_tensors(prompt.convention(), prompt.coordinates(), 8, 9);
    if (expected != nullptr) expected->assign(all.begin() + 2, all.begin() + 8);
    return over_image({"--model", "qwen3-vl", "--tensors", folder / "in", "--grid", "2x3"});
  }

  /// See make_attention.py.
  const Json transformers = Json::parse(contents_of(data("attention.json")));
  const Words asking{"--prompt", transformers["question"], "--max-tokens", "3", "--precision", "f32"};
};

TEST_F(PlotAttention, DrawsTheOraclesWeightsForTensors) {
  Numbers expected;
  const Json figure =
      json_from(plot(with_prompt_tensors(&expected) + Words{"--first", "2", "--token", "-2"}));
  EXPECT_EQ(figure["slot"], 8);
  EXPECT_EQ(figure["panels"][0]["percentages"].size(), 2);
  EXPECT_THAT(cells_of(figure), near(expected, 1e-4));
}

TEST_F(PlotAttention, PutsAVisionEncodersPatchesBackInTheirPlaces) {
  const Coordinates patches{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}};
  const Numbers w = write_tensors(Convention::load("qwen2-vl", {.tower = Tower::kVision}), patches, 4, 8);
  const Json figure = json_from(plot(over_image({"--model", "qwen2-vl", "--tower", "vision", "--tensors",
                                                 folder / "in", "--grid", "1x2", "--at", "0.6,0.1"})));
  EXPECT_THAT(cells_of(figure), near({w[0], w[1], w[4], w[5], w[2], w[3], w[6], w[7]}, 1e-4));
}

TEST_F(PlotAttention, AgreesWithTransformersOverAVideo) {
  const Words words = Words{"attention", "--model", data("qwen3_vl"), "--video", data("frames")} + asking;
  EXPECT_THAT(cells_of(json_from(plot(words))), near(transformers["qwen3_vl"]["mean"], 1e-4));
  EXPECT_THAT(cells_of(json_from(plot(words + Words{"--layer", "1", "--heads", "1"}))),
              near(transformers["qwen3_vl"]["one"], 1e-4));
  EXPECT_THAT(texts(), Contains(HasSubstr("1.25 s")));
}

TEST_F(PlotAttention, AgreesWithTransformersOverTilesAndTheirOverview) {
  const Numbers in_prompt = transformers["idefics3"]["mean"];
  Numbers in_image;  // 2 x 2 tiles of 2 x 2 tokens, then the overview
  for (const int token : {0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15, 16, 17, 18, 19}) {
    in_image.push_back(in_prompt.at(token));
  }
  EXPECT_THAT(cells_of(json_from(plot(over_image({"--model", data("idefics3")}) + asking))),
              near(in_image, 1e-4));
}

TEST_F(PlotAttention, FindsTheTokenThatEndsAWord) {
  const Words words = over_image({"--model", data("qwen2_vl")}) + asking;
  EXPECT_THAT(json_from(plot(words + Words{"--word", "cat"}))["token"], ::testing::EndsWith("at"));
  expect_no_figure(words + Words{"--word", "zebra"}, "neither the question nor the answer");
  expect_no_figure(words + Words{"--layer", "40"}, "--layer is 40");
}

TEST_F(PlotAttention, SharesTheAttentionAmongElementsAndKeepsTheirTextAndTheFilesNameText) {
  const std::filesystem::path image_file = folder / "<i>\xFF\n.png";
  std::filesystem::copy(data("wide.png"), image_file);
  const auto layout = folder.write("boxes.json", R"([{"box": [0, 0, 21.5, 25], "text": "</text><script>&é"},
                                                     {"box": [21.5, 0, 43, 25], "text": "Привет"}])");
  const Json figure = json_from(plot({"attention", "--model", "qwen3-vl", "--image", image_file, "--layout",
                                      layout, "--grid", "2x3", "--at", "1,0"}));
  const Numbers cells = cells_of(figure);
  EXPECT_EQ(figure["slot"], 2);
  EXPECT_NEAR(figure["panels"][0]["total"], 100, 1e-3);
  EXPECT_EQ(figure["elements"][0]["text"], "Привет");
  EXPECT_NEAR(figure["elements"][0]["percentage"], cells[2] + cells[5] + (cells[1] + cells[4]) / 2, 1e-4);
  EXPECT_THAT(texts(), Contains(HasSubstr("</text><script>&é")));
  EXPECT_THAT(texts(), Contains(HasSubstr("<i>\uFFFD\\x0a.png")));
}

TEST_F(PlotAttention, RefusesAQueryOrAnImageThatIsNotThere) {
  const Words tensors = with_prompt_tensors();
  expect_no_figure({"attention", "--model", "qwen3-vl"}, "--image or a --video");
  expect_no_figure(tensors, "say with --first");
  expect_no_figure(tensors + Words{"--first", "5"}, "too few for 2 rows of 3 from slot 5");
  expect_no_figure(tensors + Words{"--first", "2", "--token", "10"}, "--token is 10");
  expect_no_figure(tensors + Words{"--first", "2", "--token", "1"}, "does not see the image");
  expect_no_figure(tensors + Words{"--first", "2", "--heads", "2"}, "--heads is 2");
}

TEST_F(PlotCommand, NeverDrawsOverTheImageThatItReads) {
  const std::string original = contents_of(POLYROPE_TEST_DATA "/layout/letter.png");
  const std::string image = folder.write("a.png", original);
  expect_refusal(plot({"attention", "--model", "qwen3-vl", "--image", image}, "./a.png"), "would replace");
  EXPECT_EQ(contents_of(image), original);
}

}  // namespace
}  // namespace polyrope::testing
