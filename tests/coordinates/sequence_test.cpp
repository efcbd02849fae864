#include <cmath>
#include <limits>

#include "coordinates/prompts.h"

namespace polyrope::testing {
namespace {

TEST(Sequences, KnowWhereTextWouldGoAfterEachToken) {
  EXPECT_EQ(cursors_of(image_prompt()), Values({1, 2, 3, 4, 5, 5, 5, 5, 6, 7}));
  EXPECT_EQ(cursors_of(sequence_of("videorope", {text(1), image({1, 5})})), Values({1, 2, 2, 2, 3, 2}));
}

TEST(Sequences, EachCarryTheirOwnCursor) {
  Sequence first = image_prompt();
  Sequence second = first;
  second.truncate(0);
  second.add(text(10));
  Values decoded;
  for (Sequence* each : {&first, &second, &first, &second}) {
    const Span next = each->add(text(1));
    decoded.push_back(each->coordinates()(next.begin, 0));
  }
  EXPECT_EQ(decoded, Values({7, 10, 8, 11}));
}

TEST(Sequences, GiveAnglesTheirOrigin) {
  const Sequence prompt = image_prompt();
  const Angles angles = prompt.angles({3, 9});
  EXPECT_EQ(angles.coordinates(), prompt.coordinates().middleRows(3, 6));
  EXPECT_EQ(angles.origin().fingerprint, prompt.convention().fingerprint());
  EXPECT_THAT(angles.origin().cursors, ::testing::ElementsAre(4, 5, 5, 5, 5, 6));
}

TEST(Sequences, GiveEachLayerItsTable) {
  const Sequence prompt = sequence_of("gemma4", {text(3)});
  EXPECT_EQ(prompt.angles({.layer = 0}).table().head_dim, 256);
  EXPECT_EQ(prompt.angles({.layer = 5}).table().head_dim, 512);
  EXPECT_EQ(prompt.angles({.layer = 0}).table().scores.gain, 16);
  EXPECT_THAT([&] { prompt.angles({.layer = 60}); }, Refuses("from 0 to 59"));
}

TEST(Sequences, RefuseAnglesWithoutALayerWhereLayersDiffer) {
  for (const std::string& preset : Convention::presets()) {
    const Sequence prompt = sequence_of(Convention::load(preset), {text(2)});
    const bool differ = preset == "gemma3" || preset == "gemma4" || preset == "llama4";
    ASSERT_EQ(prompt.convention().layers_differ(), differ) << preset;
    if (!differ) continue;
    EXPECT_THAT([&] { prompt.angles(); }, Refuses("need a layer"));
    EXPECT_THAT([&] { prompt.convention().angles(prompt.coordinates()); }, Refuses("need a layer"));
  }
  Convention alike{.layer_groups = {{.layers = {1}}}};
  EXPECT_FALSE(alike.layers_differ());
  alike.trained_length = 8;  // the other layers now stretch with the length
  EXPECT_TRUE(alike.layers_differ());
}

TEST(Sequences, KeepOneLongRopeTablePastTheTrainedLength) {
  const Convention convention{
      .rotary = {.head_dim = 4},
      .scaling = {.type = Scaling::kLongRope, .short_factor = {1, 1}, .long_factor = {2, 3}},
      .trained_length = 4};
  const Sequence prompt = sequence_of(convention, {text(9)});
  EXPECT_EQ(prompt.angles({0, 4}).table(), convention.table());
  EXPECT_EQ(prompt.angles({4, 5}).table(), convention.table({.length = 5}));
  EXPECT_EQ(&prompt.angles({4, 5}).table(), &prompt.angles({8, 9}).table());
}

TEST(Sequences, DecodeInTheMemoryThatTheyHave) {
  Sequence prompt = image_prompt();
  prompt.reserve(100);
  Angles angles = prompt.angles(prompt.add(text(1)));
  const auto memory = [&] {
    return std::tuple(prompt.coordinates().data(), prompt.cursors().data(), &angles.table(),
                      angles.cos_sin(0).data());
  };
  const auto before = memory();
  while (prompt.tokens() < 100) prompt.angles(prompt.add(text(1)), angles);
  EXPECT_EQ(memory(), before);
  EXPECT_EQ(angles.coordinates()(0, 2), 96);
}

TEST(Sequences, RefuseToPassTheirLimitBeforeAllocating) {
  constexpr Index kHuge = std::numeric_limits<Index>::max();
  Sequence prompt = image_prompt(Convention::load("qwen3-omni"));
  for (const Segment& segment : {text(kHuge), text(kDefaultTokenLimit - 9), image({kHuge, kHuge}),
                                 video({1 << 10, 1 << 10, Index{1} << 44}, 1), video({1, 1, 1}, 1, kHuge),
                                 boxes({{0, 0, 1, 1, kHuge}, {0, 0, 1, 1, kHuge}})}) {
    EXPECT_THAT([&] { prompt.add(segment); }, Refuses("limit of 16777216"));
  }
  Sequence small(Convention::load("qwen2-vl"), {.token_limit = 8});
  small.add(text(3));
  EXPECT_THAT([&] { small.add(image({2, 3})); }, Refuses("limit of 8"));
  EXPECT_EQ(small.add(image({1, 5})).end, 8);
}

TEST(Sequences, AreUnchangedByAFailedCall) {
  Sequence prompt = image_prompt();
  const Values one_cursor{1};
  EXPECT_THAT([&] { prompt.add(text(-1)); }, Refuses("negative"));
  EXPECT_THAT([&] { prompt.add(image({0, 3})); }, Refuses("0 rows"));
  EXPECT_THAT([&] { prompt.add(placed(Coordinates{{1, 2}})); }, Refuses("2 columns"));
  EXPECT_THAT([&] { prompt.add(placed(Coordinates{{1, 2, NAN}})); }, Refuses("finite"));
  EXPECT_THAT([&] { prompt.add(video({1, 1, 3}, 1e300)); }, Refuses("finite"));
  EXPECT_THAT([&] { prompt.append(Coordinates::Zero(2, 3), one_cursor); }, Refuses("1 cursors"));
  EXPECT_THAT([&] { prompt.truncate(11); }, Refuses("10 tokens"));
  EXPECT_THAT([&] { prompt.remove({8, 4}); }, Refuses("[8, 4)"));
  EXPECT_THAT([&] { prompt.shift(0, Eigen::RowVector2d(1, 1)); }, Refuses("2 amounts"));
  EXPECT_THAT([&] { prompt.shift(0, Eigen::RowVector3d(1, INFINITY, 1)); }, Refuses("finite"));
  EXPECT_THAT([&] { prompt.set_cursor(NAN); }, Refuses("finite"));
  expect_same(prompt, image_prompt());
}

TEST(Edits, TruncatingMovesTheCursorBackAndAppendingRestoresIt) {
  const Sequence whole = image_prompt();
  for (Index kept = 0; kept <= whole.tokens(); ++kept) {
    Sequence cut = whole;
    cut.truncate(kept);
    EXPECT_EQ(cut.cursor(), Values({0, 1, 2, 3, 4, 5, 5, 5, 5, 6, 7})[kept]);
    Sequence with_cursors = cut;
    cut.append(whole.coordinates().bottomRows(10 - kept));
    expect_same(cut, whole);
    with_cursors.append(whole.coordinates().bottomRows(10 - kept), whole.cursors().subspan(kept));
    expect_same(with_cursors, whole);
  }
}

TEST(Edits, ASequenceMayAppendItsOwnTokens) {
  Sequence twice = image_prompt();
  twice.append(twice.coordinates(), twice.cursors());
  EXPECT_EQ(twice.coordinates(), image_prompt().coordinates().replicate(2, 1));
  EXPECT_EQ(twice.cursors()[12], 3);
}

TEST(Edits, RemovingAnImageFreesItsPositionsNotItsTokenCount) {
  Sequence kept = image_prompt();
  Sequence closed = kept;
  EXPECT_EQ(kept.gap({2, 8}), -3);
  EXPECT_EQ(kept.gap({8, 10}), -2);
  kept.remove({2, 8});
  EXPECT_EQ(along(kept, 1), Values({0, 1, 5, 6}));
  EXPECT_EQ(kept.cursor(), 7);
  closed.remove({2, 8}, Gap::kClose);
  expect_same(closed, sequence_of("qwen2.5-vl", {text(4)}));
}

TEST(Edits, AShiftMovesTheCursorsWithTheLargestCoordinate) {
  Sequence prompt = sequence_of("qwen2.5-vl", {text(2), image({2, 3})});
  prompt.shift(2, Eigen::RowVector3d(0, 4, 0));
  EXPECT_EQ(along(prompt, 1), Values({0, 1, 6, 6, 6, 7, 7, 7}));
  EXPECT_EQ(along(prompt, 2), Values({0, 1, 2, 3, 4, 2, 3, 4}));
  EXPECT_EQ(cursors_of(prompt), Values({1, 2, 7, 7, 7, 8, 8, 8}));
  EXPECT_EQ(prompt.cursor(), 8);
  prompt.set_cursor(20.5);
  EXPECT_EQ(prompt.angles(prompt.add(text(1))).coordinates()(0, 0), 20.5);
}

TEST(Angles, RefuseACursorThatIsNotFinite) {
  const auto table = std::make_shared<RotaryTable>(Convention().table());
  const double cursors[] = {NAN};
  EXPECT_THAT([&] { Angles(table, Coordinates::Zero(1, 1), {.cursors = cursors}); }, Refuses("finite"));
}

}  // namespace
}  // namespace polyrope::testing
