// Which angles a cache takes, and where its edits leave the positions.
#include <functional>

#include "cache/mirror.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

void append_to(KvCache& cache, const Angles& angles) {
  const TokenMatrix<> x = TokenMatrix<>::Ones(angles.tokens(), cache.options().head_dim);
  attend(test_cpu(), {.k = {x, 1}, .v = {x, 1}}, angles, cache.layer(0), {});
}

void add_to(KvCache& cache, Sequence& sequence, const Segment& segment) {
  append_to(cache, sequence.angles(sequence.add(segment)));
}

Coordinates on_all_axes(std::vector<double> positions) {
  return Eigen::VectorXd::Map(positions.data(), std::ssize(positions)).replicate(1, 3);
}

class CachePositions : public ::testing::Test {
 protected:
  CachePositions() { add_to(cache, prompt, text(20)); }

  Convention convention = three_axes(6);
  Sequence prompt{convention};
  KvCache cache{convention, {.head_dim = 6}};
};

TEST_F(CachePositions, RefuseASequenceThatMissedAnEditOrALoad) {
  const ScratchFolder folder;
  const std::function<void(KvCache&)> edits[] = {
      [](KvCache& each) { each.slide({.recent = 5, .sinks = 2}); },
      [](KvCache& each) { each.remove({3, 6}, Gap::kClose); },
      [](KvCache& each) { each.shift(4, Eigen::RowVector3d(7, 7, 7)); },
      [](KvCache& each) { each.truncate(17); },
      [](KvCache& each) { ASSERT_TRUE(each.rewind(17)); },
      [&](KvCache& each) {
        each.truncate(17);
        each.save(folder / "cache");
        each = KvCache::load(folder / "cache", convention);
      }};
  for (const auto& edit : edits) {
    KvCache edited = cache.fork();
    edit(edited);
    Sequence current = edited.sequence();
    for (const Segment& segment : {text(1), image({2, 3})}) {
      Sequence stale = prompt;
      EXPECT_THAT([&] { add_to(edited, stale, segment); }, Refuses("cache.sequence()"));
      add_to(edited, current, text(1));
    }
    EXPECT_EQ(edited.sequence().coordinates(), current.coordinates());
  }
}

TEST_F(CachePositions, TakeTokensThatTheCallerPlacesAfterAnEdit) {
  cache.slide({.recent = 5, .sinks = 2});
  const auto cursor_after = [&](const std::function<void(KvCache&, Sequence&)>& feed) {
    KvCache edited = cache.fork();
    Sequence own = prompt;
    feed(edited, own);
    return edited.sequence().cursor();
  };
  const Coordinates at_nine = on_all_axes({9});
  EXPECT_EQ(cursor_after([&](KvCache& to, Sequence&) { append_to(to, convention.angles(at_nine)); }), 10);
  EXPECT_EQ(cursor_after([&](KvCache& to, Sequence& own) { add_to(to, own, placed(at_nine)); }), 10);
  EXPECT_EQ(cursor_after([&](KvCache& to, Sequence& own) { append_to(to, own.angles(own.append(at_nine))); }),
            10);
  EXPECT_EQ(cursor_after([&](KvCache& to, Sequence& own) {
              own.set_cursor(50);
              for (int token = 0; token < 2; ++token) add_to(to, own, text(1));
            }),
            52);
  EXPECT_EQ(cursor_after([&](KvCache& to, Sequence& own) {
              own = Sequence(convention);
              for (int token = 0; token < 2; ++token) add_to(to, own, text(1));
            }),
            2);
  EXPECT_EQ(cursor_after([&](KvCache& to, Sequence& own) {
              own.remove({2, 15}, Gap::kClose);
              add_to(to, own, text(1));
            }),
            8);
}

TEST_F(CachePositions, TakeAnySpanOfASequenceUntilAnEdit) {
  prompt.add(text(30));
  cache.truncate(cache.tokens());
  append_to(cache, prompt.angles({40, 45}));
  cache.prune(std::vector<Span>{{3, 5}});
  append_to(cache, prompt.angles({45, 50}));
  EXPECT_EQ(cache.sequence().cursor(), 50);
}

TEST_F(CachePositions, GoOnPastTheAcceptedPathOfADraftTree) {
  // Two branches, 3 4 5 6 and 4 5, from a prompt of 3 tokens.
  const Coordinates tree = on_all_axes({3, 4, 5, 6, 4, 5});
  const std::function<void(KvCache&, Sequence&)> ways[] = {
      [&](KvCache& to, Sequence&) { append_to(to, convention.angles(tree)); },
      [&](KvCache& to, Sequence& own) { add_to(to, own, placed(tree)); },
      [&](KvCache& to, Sequence& own) { add_to(to, own, placed(tree, 7)); },
      [&](KvCache& to, Sequence& own) { append_to(to, own.angles(own.append(tree))); },
      [&](KvCache& to, Sequence& own) {
        for (const double position : tree.col(0)) {
          own.set_cursor(position);
          add_to(to, own, text(1));
        }
      },
      [&](KvCache& to, Sequence& own) {
        add_to(to, own, text(1));
        Sequence branch = own;
        add_to(to, own, text(3));
        add_to(to, branch, text(2));
      }};
  const std::pair<std::vector<Span>, double> paths[] = {
      {{{5, 9}}, 5}, {{{4, 7}, {8, 9}}, 5}, {{{4, 7}}, 6}, {{{7, 9}}, 7}, {{{3, 9}}, 3}};
  cache.truncate(3);
  for (const auto& way : ways) {
    for (const auto& [rejected, cursor] : paths) {
      KvCache drafted = cache.fork();
      Sequence own = drafted.sequence();
      way(drafted, own);
      drafted.prune(rejected);
      EXPECT_EQ(drafted.sequence().cursor(), cursor) << "way " << &way - ways;
    }
  }
}

TEST_F(CachePositions, TakeBareAnglesOnlyUnderTheirOwnTable) {
  const auto bare = [](const RotaryTable& table, double position) {
    return Angles(std::make_shared<RotaryTable>(table), on_all_axes({position}));
  };
  append_to(cache, bare(convention.table(), 20));
  EXPECT_EQ(cache.sequence().cursor(), 21);
  Convention other = convention;
  other.rotary.base = 500;
  KvCache empty(convention, {.head_dim = 6});
  EXPECT_THAT([&] { append_to(empty, bare(other.table(), 0)); }, Refuses("another convention"));
  other.trained_length = 4;
  KvCache stretched(other, {.head_dim = 6});
  append_to(stretched, bare(other.table({.length = 31}), 30));
  EXPECT_EQ(stretched.tokens(), 1);
}

TEST(CacheGaps, CloseToTheShortenedPromptUnderEveryPresetAlsoAfterALoad) {
  const ScratchFolder folder;
  std::mt19937 random(1);
  for (const std::string& preset : Convention::presets()) {
    // A small head stands in for the preset's: only its placement and its axes matter here.
    const Convention released = Convention::load(preset);
    if (released.placement.image.is_tower()) continue;
    SCOPED_TRACE(preset);
    Convention convention{.rotary = {.head_dim = 2 * static_cast<int>(released.axes().size()), .base = 10},
                          .placement = released.placement};
    for (const std::string& axis : released.axes()) convention.rotary.sections.push_back({axis, 1});
    Mirror mirror(convention, {.head_dim = convention.rotary.head_dim});
    Sequence shortened(convention);
    const Index steps = preset == "circle-rope" ? 1 : 3;
    const Segment clip = video_at({1, 2, steps}, steps == 1 ? std::vector{0.0} : std::vector{0.0, 0.7, 3.0});
    const Segment words =
        released.axes().size() == 3 ? boxes({{0.1, 0.2, 0.6, 0.4, 2}}, {{2, 1}, 2}) : text(1);
    for (const Segment& segment :
         {text(2), image({2, 1}), image({3, 2}), text(1), image({2, 3}), clip, words})
      mirror.append(random, segment);
    for (const Segment& segment : {text(2), image({2, 1}), image({2, 3}), clip, words})
      shortened.add(segment);

    mirror.cache.save(folder / "cache");
    mirror.cache = KvCache::load(folder / "cache", convention);
    mirror.cache.remove({4, 11}, Gap::kClose);
    mirror.forget({4, 11});
    mirror.coordinates = shortened.coordinates();
    EXPECT_LT((mirror.cache.sequence().coordinates() - mirror.coordinates).norm(), 1e-9);
    EXPECT_NEAR(mirror.cache.sequence().cursor(), shortened.cursor(), 1e-9);
    EXPECT_LT(mirror.append(random, text(2)), 1e-5);
  }
}

}  // namespace
}  // namespace polyrope::testing
