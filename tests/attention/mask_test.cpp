#include <algorithm>

#include "attention/case.h"

namespace polyrope::testing {
namespace {

bool same_segment(const std::vector<Index>& boundaries, Index a, Index b) {
  return std::ranges::upper_bound(boundaries, a) == std::ranges::upper_bound(boundaries, b);
}

TEST(Mask, CountsSlotsAndNotPositions) {
  Case test({.keys = 10, .heads = 1, .key_heads = 1, .value_width = 10});
  test.angles = small_prompt(three_axes(32)).angles();
  test.q = Tensor(reference::Matrix::Zero(10, 32), 1);
  test.v = Tensor(reference::Matrix::Identity(10, 10), 1);
  const reference::Matrix out = test.run({.mask = Mask::causal()}).values();
  for (int row = 0; row < 10; ++row) {
    for (int slot = 0; slot < 10; ++slot)
      EXPECT_NEAR(out(row, slot), slot <= row ? 1.0 / (row + 1) : 0, 1e-7);
  }
}

TEST(Mask, SlidesAWindowWithSinks) {
  for (const Type type : {Type::kF32, Type::kBf16}) {
    const Case test({.keys = 700, .heads = 2, .key_heads = 1, .width = 16, .type = type});
    for (const Window window : {Window{1, 0}, Window{37, 3}, Window{100, 300}, Window{5000, 5000}}) {
      test.expect_match(Mask::sliding(window), [&](Index slot, Index key) {
        return key <= slot && (key > slot - window.recent || key < window.sinks);
      });
    }
  }
}

TEST(Mask, OpensBidirectionalSpansInACausalPrompt) {
  const std::vector<Span> spans = {{3, 38}, {38, 41}, {100, 290}, {395, 400}};
  const auto in_one_span = [&](Index a, Index b) {
    return std::ranges::any_of(spans,
                               [&](Span s) { return s.begin <= std::min(a, b) && std::max(a, b) < s.end; });
  };
  const Case test({.keys = 400, .width = 16});
  test.expect_match(Mask::causal().with_bidirectional(spans),
                    [&](Index slot, Index key) { return key <= slot || in_one_span(slot, key); });
  test.expect_match(Mask::sliding({.recent = 20, .sinks = 2}).with_bidirectional(spans),
                    [&](Index slot, Index key) {
                      return (key <= slot && (key > slot - 20 || key < 2)) || in_one_span(slot, key);
                    });
}

TEST(Mask, KeepsSegmentsApart) {
  const std::vector<Index> boundaries = {0, 64, 96, 96, 97, 112, 400, 463};
  for (const Sizes sizes : {Sizes{.keys = 463}, Sizes{.keys = 463, .queries = 360, .type = Type::kBf16}}) {
    const Case test(sizes);
    const auto together = [&](Index slot, Index key) { return same_segment(boundaries, slot, key); };
    test.expect_match(Mask::none().with_segments(boundaries), together);
    test.expect_match(Mask::causal().with_segments(boundaries),
                      [&](Index slot, Index key) { return together(slot, key) && key <= slot; });
    test.expect_match(Mask::sliding({.recent = 9, .sinks = 1}).with_segments(boundaries),
                      [&](Index slot, Index key) {
                        return together(slot, key) && key <= slot &&
                               (key > slot - 9 || std::ranges::binary_search(boundaries, key));
                      });
  }
}

TEST(Mask, GivesAPackedPromptItsSoloResultEvenBesideNaN) {
  Case solo({.keys = 10});
  solo.angles = small_prompt(three_axes(32)).angles();
  Case packed({.keys = 20});
  packed.angles = three_axes(32).angles(solo.angles.coordinates().replicate(2, 1));
  for (const auto member : {&Case::q, &Case::k, &Case::v}) {
    reference::Matrix twice = (solo.*member).values().replicate(2, 1);
    twice.topRows(10).setConstant(NAN);
    packed.*member = Tensor(twice, (solo.*member).view().heads());
  }
  const reference::Matrix out = packed.run({.mask = Mask::causal().with_segments({0, 10, 20})}).values();
  EXPECT_TRUE(out.topRows(10).array().isNaN().all());
  EXPECT_EQ(out.bottomRows(10), solo.run({.mask = Mask::causal()}).values());
}

TEST(Mask, TakesAnyDensePatternAndGivesZerosForARowWithNoKeys) {
  Case test({.keys = 600, .queries = 90});
  std::vector<std::uint8_t> seen(90 * 600);
  std::ranges::generate(seen, [&] { return test.random() % 3 == 0 ? 255 : 0; });
  std::fill_n(&seen[5 * 600], 600, 0);
  std::fill_n(&seen[6 * 600], 400, 0);
  const auto sees = [&](Index slot, Index key) { return seen[(slot - 510) * 600 + key] != 0; };
  test.expect_match(Mask::dense(seen), sees);

  TokenMatrix<float> log_sum_exp(90, 4);
  const Tensor out = test.run({.mask = Mask::dense(seen), .log_sum_exp = std::span(log_sum_exp.data(), 360)});
  EXPECT_TRUE(out.values().row(5).isZero(0));
  EXPECT_TRUE((log_sum_exp.row(5).array() == -INFINITY).all());
  EXPECT_LT(reference::error(log_sum_exp.bottomRows(84).cast<double>(),
                             test.expected(sees).log_sum_exp.bottomRows(84)),
            1e-6);
}

TEST(Mask, GivesZerosWhenThereAreNoKeysAtAll) {
  const Case test({.keys = 0, .queries = 3});
  const Angles own = mixed_prompt(three_axes(32), 3).angles();
  EXPECT_TRUE(test.run({.query_angles = &own}).values().isZero(0));
}

TEST(Mask, RefusesWhatDoesNotFit) {
  const Case test({.keys = 10});
  const std::vector<std::uint8_t> few(99);
  EXPECT_THAT([] { Mask::sliding({.recent = 0}); }, Refuses("0 recent"));
  EXPECT_THAT([] { Mask::none().with_segments({1, 10}); }, Refuses("begin with 0"));
  EXPECT_THAT([] { Mask::none().with_segments({0, 7, 5}); }, Refuses("5 follows 7"));
  EXPECT_THAT([] { Mask::causal().with_bidirectional({{0, 5}, {4, 8}}); }, Refuses("[4, 8)"));
  EXPECT_THAT([&] { test.run({.mask = Mask::none().with_segments({0, 9})}); }, Refuses("end at 9"));
  EXPECT_THAT([&] { test.run({.mask = Mask::causal().with_bidirectional({{8, 12}})}); }, Refuses("one call"));
  EXPECT_THAT([&] { test.run({.mask = Mask::dense(few)}); }, Refuses("99 bytes"));
}

}  // namespace
}  // namespace polyrope::testing
