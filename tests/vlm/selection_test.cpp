#include <opencv2/core.hpp>

#include "polyrope/overlay.h"
#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

/// Noise, so that no token is flat.
cv::Mat speckled(cv::Size size, int seed) {
  cv::Mat pixels(size, CV_8UC3);
  cv::RNG(seed).fill(pixels, cv::RNG::UNIFORM, 0, 256);
  return pixels;
}

/// Checks that `some` is `all` less the tokens of its images that are not in `kept`, one list an image.
void expect_filtered(const vlm::Prompt& some, const vlm::Prompt& all,
                     const std::vector<std::vector<Index>>& kept) {
  ASSERT_EQ(all.pictures().size(), kept.size());
  std::vector<bool> stays(all.tokens(), true);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const Span slots = all.pictures()[i].slots;
    std::fill_n(stays.begin() + slots.begin, slots.size(), false);
    for (const Index token : kept[i]) stays[slots.begin + token] = true;
  }
  ASSERT_EQ(some.tokens(), std::count(stays.begin(), stays.end(), true));
  for (Index slot = 0, survivor = 0; slot < all.tokens(); ++slot) {
    if (!stays[slot]) continue;
    EXPECT_EQ(some.ids()[survivor], all.ids()[slot]) << slot;
    EXPECT_EQ(some.sequence().coordinates().row(survivor++), all.sequence().coordinates().row(slot)) << slot;
  }
}

TEST(SelectedVideo, KeepsEveryTimestampAndPositionAndTheImageAfterItStaysPut) {
  // Three steps of 2 x 2 tokens: all are new, then none, then the last.
  const ScratchFolder frames;
  cv::Mat frame = speckled({16, 16}, 1);
  for (int number = 0; number < 6; ++number) {
    if (number == 4) speckled({8, 8}, 2).copyTo(frame(cv::Rect(8, 8, 8, 8)));
    write_image(frames / (std::to_string(number) + ".png"), frame);
  }
  const std::vector<vlm::Part> question{vlm::Video{frames.path()}, speckled({8, 8}, 3), "What?"};
  for (const char* family : {"qwen2_vl", "qwen2_5_vl", "qwen3_vl"}) {
    SCOPED_TRACE(family);
    const vlm::Model model = tiny_model(family);
    vlm::Chat all(model), some(model);
    all.ask(question, {.max_tokens = 1});
    const vlm::Answer answer =
        some.ask(question, {.max_tokens = 1, .select = SelectOptions{.keep = 5.0 / 12}});
    expect_filtered(some.session().prompt(), all.session().prompt(), {{0, 1, 2, 3}, {}, {3}, {0}});
    EXPECT_EQ(answer.visual_tokens, 13);
    EXPECT_EQ(answer.dropped_tokens, 7);
    EXPECT_EQ(answer.encoded_pictures, 3);
  }
}

TEST(SelectedTokens, BringTheirOwnFeatures) {
  // A dropped token's features must not shift onto the survivors. One token alone attends only to itself, so
  // its position does not matter: only its features can tell these prompts apart.
  const vlm::Model model = tiny_model("qwen3_vl");
  const auto logits_of = [&](const vlm::Kept& kept) {
    vlm::Prompt prompt(model.convention());
    prompt.add_image(1, speckled({16, 8}, 1), kept);
    vlm::Session session(model);
    session.read(prompt);
    return std::vector(session.logits().begin(), session.logits().end());
  };
  EXPECT_THAT(logits_of(std::vector<Index>{0, 1}), AllNear(logits_of({}), 0));
  EXPECT_THAT(logits_of(std::vector<Index>{1}),
              ::testing::Not(AllNear(logits_of(std::vector<Index>{0}), 1e-2)));
}

TEST(SelectedScreenshot, KeepsTheTokensUnderItsElementsInEachTile) {
  const vlm::Model model = tiny_model("idefics3");
  const int side = model.convention().pictures.longest_side;
  // The element touches the inner token of each tile. In the overview it touches all, and the last is
  // busiest.
  cv::Mat screen = speckled({side, side}, 1) / 4;
  speckled({side / 2, side / 2}, 2).copyTo(screen(cv::Rect(side / 2, side / 2, side / 2, side / 2)));
  const Layout layout = parse_pages("[[0.3, 0.3, 0.7, 0.7]]", {.size = screen.size()})[0];
  vlm::Chat all(model), some(model);
  all.ask({screen, "What?"}, {.max_tokens = 1});
  some.ask({vlm::Screenshot{screen, layout}, "What?"},
           {.max_tokens = 1, .select = SelectOptions{.keep = 0.25}});
  expect_filtered(some.session().prompt(), all.session().prompt(), {{3}, {2}, {1}, {0}, {3}});
}

TEST(Screenshot, LosesNoTokenUnlessSelectionIsAskedFor) {
  cv::Mat screen = speckled({48, 32}, 1);
  screen.colRange(0, 32).setTo(255);  // flat, and outside the only element
  const Layout layout = parse_pages("[[40, 0, 48, 8]]", {.size = screen.size()})[0];
  for (const char* family : {"qwen3_vl", "idefics3"}) {
    SCOPED_TRACE(family);
    const vlm::Model model = tiny_model(family);
    const vlm::Answer plain = model.generate({screen, "What?"}, {.max_tokens = 2});
    const vlm::Answer described =
        model.generate({vlm::Screenshot{screen, layout}, "What?"}, {.max_tokens = 2});
    EXPECT_EQ(described.dropped_tokens, 0);
    EXPECT_EQ(described.prompt_ids, plain.prompt_ids);
    EXPECT_EQ(described.logprobs, plain.logprobs);
  }
}

TEST(VlmProgram, MergesOrDropsOnlyWhenAsked) {
  const ScratchFolder folder;
  const std::string image = folder / "screen.png", layout = folder.write("boxes.json", "[[8, 0, 24, 8]]");
  cv::Mat screen = speckled({32, 16}, 1);
  screen.colRange(0, 8).setTo(255);
  write_image(image, screen);
  const auto run = [](std::vector<std::string> words) {
    words.insert(words.begin(), {POLYROPE_VLM, "--model", vlm_data("qwen3_vl"), "--prompt", "?",
                                 "--max-tokens", "1", "--json"});
    return run_program(words);
  };
  EXPECT_EQ(Json::parse(run({"--image", image, "--layout", layout}).out)["dropped_tokens"], 0);
  const Json merged = Json::parse(run({"--image", image, "--layout", layout, "--select"}).out);
  EXPECT_EQ(merged["visual_tokens"], 8);
  EXPECT_EQ(merged["dropped_tokens"], 0);
  EXPECT_EQ(merged["patches"], 32);
  EXPECT_EQ(merged["encoder_rows"], 26);
  EXPECT_EQ(Json::parse(run({"--layout", layout, "--image", image, "--keep", "0.5"}).out)["dropped_tokens"],
            4);
  EXPECT_THAT(run({"--image", image, "--offer", "list"}).err, ::testing::HasSubstr("needs a --layout"));
  EXPECT_THAT(run({"--layout", layout}).err, ::testing::HasSubstr("must follow the image"));
  EXPECT_THAT(run({"--image", image, "--keep", "50"}).err, ::testing::HasSubstr("keep is 50"));
}

}  // namespace
}  // namespace polyrope::testing
