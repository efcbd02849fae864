#include "modalities/layout/samples.h"
#include "polyrope/attention.h"
#include "polyrope/layout_tokens.h"

namespace polyrope::testing {
namespace {

TEST(AnchoredElements, WithEqualContentAttendMostToThePatchesUnderThem) {
  const Layout page = read_layout(layout_sample("orders.json"));
  const Grid grid{.rows = 9, .columns = 16};  // of 120 pixels
  // Qwen2.5-VL is left out: it rotates so slowly along a row that f32 gives neighbouring columns one score.
  for (const char* model : {"qwen3-vl", "mrope-interleave", "layout"}) {
    Sequence prompt(Convention::load(model));
    prompt.add(text(3));
    const Anchor anchor{grid, prompt.cursor()};
    const Span patches = prompt.add(image(grid));
    const Span elements = prompt.add(boxes(text_boxes(page), anchor));

    // Each patch has a channel of the values to itself, so the output is the attention that it gets.
    const TokenMatrix<> equal = TokenMatrix<>::Ones(prompt.tokens(), prompt.convention().rotary.head_dim);
    TokenMatrix<> values = TokenMatrix<>::Zero(prompt.tokens(), grid.tokens()), out = values;
    values.middleRows(patches.begin, patches.size()).setIdentity();
    Context cpu;
    attend(cpu, {{equal, 1}, {equal, 1}, {values, 1}}, prompt.angles(), {out, 1}, {.mask = Mask::causal()});

    ASSERT_GT(elements.size(), 200);
    for (Index i = 0; i < elements.size(); ++i) {
      Index best = 0;
      out.row(elements.begin + i).maxCoeff(&best);
      const Index row = best / grid.columns, column = best % grid.columns;
      const Box patch{120.0 * column, 120.0 * row, 120.0 * (column + 1), 120.0 * (row + 1)};
      EXPECT_FALSE((patch & page.elements[i].box).empty()) << model << ", element " << i;
    }
  }
}

TEST(ElementsOnTheirOwn, ArePlacedAlikeAtAnyResolution) {
  const auto place = [](cv::Size size) {
    Sequence document(Convention::load("layout"));
    const auto letters = [](const LayoutElement& word) { return word.text == "note" ? 2 : 0; };
    document.add(boxes(text_boxes(read_layout(layout_sample("letter.tsv"), {.size = size}), letters)));
    return Coordinates(document.coordinates());
  };
  const double x = 100 * 252.5 / 520, y = 100 * 58.5 / 220, width = 100 * 87.0 / 520,
               height = 100 * 25.0 / 220;
  const Coordinates expected{{0, x, y, width, height, 0}, {1, x, y, width, height, 0}};
  EXPECT_TRUE(place({520, 220}).isApprox(expected));
  EXPECT_TRUE(place({1300, 550}).isApprox(expected));
}

TEST(Ruler, SharesPositionsWithRowsAndColumnsAndMovesNothing) {
  const Grid grid{.rows = 5, .columns = 9};
  for (const char* model : {"qwen3-vl", "videorope", "mrope-interleave"}) {
    Sequence prompt(Convention::load(model));
    prompt.add(text(3));
    const Span marks = prompt.add(ruler(prompt, {grid, prompt.cursor()}, {.every = 4}));
    EXPECT_EQ(prompt.cursor(), 3);
    const Span patches = prompt.add(image(grid));
    const CoordinatesView at = prompt.coordinates();
    ASSERT_EQ(marks.size(), 3);
    EXPECT_EQ(at(marks.begin + 1, 1), at(patches.begin + 4 * grid.columns, 1)) << model;
    EXPECT_EQ(at(marks.begin + 2, 2), at(patches.begin + 8, 2)) << model;
  }
  EXPECT_THAT([&] { ruler(Sequence(Convention::load("llama")), {grid}); }, Refuses("a ruler needs"));
}

TEST(Ruler, GivesAllTheTokensOfANumberOnePosition) {
  Sequence prompt(Convention::load("qwen3-vl"));
  const auto digits = [](Index pixel) { return std::ssize(std::to_string(pixel)); };  // "0" and "256"
  prompt.add(ruler(prompt, {{.rows = 9, .columns = 2}, 1}, {.tokens_of = digits}));
  EXPECT_EQ(Coordinates(prompt.coordinates()), (Coordinates{{1, 1, 1}, {9, 9, 9}, {9, 9, 9}, {9, 9, 9}}));
}

}  // namespace
}  // namespace polyrope::testing
