#include <algorithm>
#include <thread>

#include "cache/mirror.h"

namespace polyrope::testing {
namespace {

Mirror mirror_of_small_prompt(std::mt19937& random) {
  Mirror mirror(three_axes(32), kSmallCache);
  mirror.append(Tokens(random, 10, kSmallCache), small_prompt(three_axes(32)).angles());
  return mirror;
}

TEST_P(CacheOfType, FollowsANaiveModelThroughRandomAppendsEditsAndForks) {
  std::vector<Mirror> mirrors;
  mirrors.emplace_back(convention, options);
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  for (int step = 0; step < 250; ++step) {
    Mirror& mirror = mirrors[below(std::ssize(mirrors))];
    const Index tokens = mirror.cache.tokens();
    const auto some_slots = [&](Index longest) {
      const Index begin = below(mirror.cache.tokens() + 1);
      return Span{begin, std::min(begin + below(longest), mirror.cache.tokens())};
    };
    const Index action = below(10);
    if (action == 0) mirror.truncate(tokens - std::min(tokens, below(40)));
    if (action == 1)
      mirror.remove(some_slots(tokens > 700 ? 400 : 30), below(2) == 0 ? Gap::kKeep : Gap::kClose);
    for (int hole = 0; action == 2 && hole < 12; ++hole) mirror.remove(some_slots(4));
    if (action == 3) mirror.shift(below(tokens + 1), Eigen::RowVector3d(-3, 0.25, 11) * (below(9) - 4));
    ASSERT_LT((mirror.cache.sequence().coordinates() - mirror.coordinates).norm(), 1e-9) << step;

    const Segment segment =
        action == 4 ? image({.rows = 1 + below(9), .columns = 1 + below(20)}) : text(1 + below(6));
    ASSERT_LT(mirror.append(random, segment), tolerance(GetParam())) << step;
    if (action == 5) {
      Mirror fork = mirror.fork();
      if (mirrors.size() == 3) mirrors.erase(mirrors.begin() + below(3));
      mirrors.push_back(std::move(fork));
    }
  }
}

TEST(CacheEdit, ClosesTheGapOfAnImageByItsPositionsAndNotItsTokens) {
  std::mt19937 random(1);
  Mirror mirror = mirror_of_small_prompt(random);
  mirror.cache.remove({2, 8}, Gap::kClose);
  mirror.forget({2, 8});
  mirror.coordinates = Eigen::Vector4d(0, 1, 2, 3).replicate(1, 3);
  EXPECT_EQ(mirror.cache.sequence().coordinates(), mirror.coordinates);
  EXPECT_EQ(mirror.cache.sequence().cursor(), 4);
  EXPECT_LT(mirror.append(random, text(1)), 1e-6);
}

TEST_P(CacheOfType, IsAsAccurateAfterAThousandShiftsAsAfterNone) {
  convention.rotary = {.head_dim = 32, .sections = {{"t", 3}, {"h", 3}, {"w", 2}}, .width = 16};
  Mirror still(convention, options);
  still.append(random, image({.rows = 20, .columns = 26}));
  Mirror moved = still.fork();
  const Tokens tokens(random, 8, options);
  const Coordinates next = angles_after(still.cache, text(8)).coordinates();

  const Eigen::RowVector3d step(0.37, -2, 5);
  for (int shift = 0; shift < 1000; ++shift) moved.shift(0, step);
  const double unshifted = still.append(tokens, convention.angles(next));
  const double shifted = moved.append(tokens, convention.angles(next.rowwise() + 1000 * step));
  EXPECT_NEAR(shifted, unshifted, 1e-6);
  EXPECT_LT(shifted, tolerance(GetParam()));
}

TEST(CacheEdit, ReusesAPrefixThatEndsInOrAfterAnImage) {
  std::mt19937 random(2);
  const Sequence prompt = small_prompt(three_axes(32));
  const Tokens tokens(random, 10, kSmallCache);
  KvCache cache(prompt.convention(), kSmallCache);
  feed(cache, tokens, prompt.angles());
  const reference::Matrix original = probe(cache);

  ASSERT_TRUE(cache.rewind(8));
  EXPECT_EQ(cache.sequence().cursor(), 5);
  cache.truncate(4);
  attend(test_cpu(), {.k = tokens.part({4, 10}).k, .v = tokens.part({4, 10}).v}, prompt.angles({4, 10}),
         cache.layer(0), {});
  EXPECT_EQ(cache.sequence().coordinates(), prompt.coordinates());
  EXPECT_EQ(probe(cache), original);
}

TEST(CacheEdit, ReportsAMissForAPrefixThatAWindowHasDropped) {
  std::mt19937 random(3);
  Mirror mirror(three_axes(32), kSmallCache);
  mirror.append(random, text(12));
  mirror.cache.slide({.recent = 6, .sinks = 2});
  const reference::Matrix before = probe(mirror.cache);
  EXPECT_FALSE(mirror.cache.rewind(6));
  EXPECT_FALSE(mirror.cache.rewind(9));
  EXPECT_EQ(mirror.cache.tokens(), 8);
  EXPECT_EQ(probe(mirror.cache), before);
  EXPECT_TRUE(mirror.cache.rewind(2));
}

TEST_P(CacheOfType, HoldsAnEndlessStreamInBoundedMemoryAndPositions) {
  Mirror mirror(convention, options);
  mirror.append(random, text(4));
  const std::size_t page = 4 * mirror.cache.bytes();  // the first starts at a quarter of the size
  for (int frame = 0; frame < 120; ++frame) {
    ASSERT_LT(mirror.append(random, image({.rows = 3, .columns = 7})), tolerance(GetParam()));
    const Index excess = std::max<Index>(mirror.cache.tokens() - 104, 0);
    mirror.cache.slide({.recent = 100, .sinks = 4});
    mirror.forget({4, 4 + excess});
    mirror.coordinates = mirror.cache.sequence().coordinates();
    ASSERT_EQ(mirror.coordinates(4, 0), 4);
    ASSERT_LE(mirror.cache.bytes(), 3 * page);
    ASSERT_LE(mirror.cache.sequence().cursor(), 4 + 6 * 7);
  }
}

TEST_P(CacheOfType, GivesBackTheMemoryOfPrunedTokens) {
  Mirror mirror(convention, options);
  mirror.append(random, text(1024));
  const std::size_t full = mirror.cache.bytes();
  std::vector<Span> spans = {{0, 0}};
  for (Index slot = 4; slot < 1024; slot += 8) spans.push_back({slot, std::min<Index>(slot + 7, 1024)});
  mirror.cache.prune(spans);
  std::for_each(spans.rbegin(), spans.rend(), [&](Span span) { mirror.forget(span); });
  EXPECT_EQ(mirror.cache.sequence().coordinates(), mirror.coordinates);
  EXPECT_EQ(mirror.cache.sequence().cursor(), 1024);
  EXPECT_FALSE(mirror.cache.rewind(5));
  EXPECT_THAT([&] { mirror.cache.prune(std::vector<Span>{{5, 9}, {8, 10}}); }, Refuses("[8, 10)"));
  EXPECT_LT(mirror.append(random, text(4)), tolerance(GetParam()));
  EXPECT_LE(mirror.cache.bytes(), full / 2);
}

TEST(CacheEdit, DoesNotLetInt8DriftUnderEndlessEviction) {
  std::mt19937 random(5);
  const CacheOptions options{.head_dim = 32, .value_dim = 32, .type = Type::kInt8};
  Mirror mirror(three_axes(32), options);
  mirror.append(random, text(512));
  for (int round = 0; round < 200; ++round) {
    ASSERT_LT(mirror.append(random, text(8)), 1.5e-2) << round;
    for (int evicted = 0; evicted < 8; ++evicted) {
      const auto slot = static_cast<Index>(random() % 512);
      mirror.remove({slot, slot + 1});
    }
  }
  EXPECT_LT(mirror.cache.bytes(), 4 * 512 * 64);
}

TEST_P(CacheOfType, TakesFewProductsAfterManyRemovalsThatClosedTheirGaps) {
  Mirror mirror(convention, options);
  mirror.append(random, text(700));
  for (Index first = 680; first > 0; first -= 11) mirror.remove({first, first + 2}, Gap::kClose);
  mirror.shift(100, Eigen::RowVector3d(3, -2, 7));
  const auto products = [] {
    Index count = 0;
    for (const auto& [name, calls] : test_cpu().kernel_calls()) count += calls;
    return count;
  };
  for (const Segment& next : {text(1), text(1), image({3, 5}), text(1)}) {
    const Index before = products();
    EXPECT_LT(mirror.append(random, next), tolerance(GetParam()));
    // Each of 62 runs alone would take two products in each head and layer.
    EXPECT_LT(products() - before, 62);
    mirror.remove({300, 301}, Gap::kClose);
  }
}

TEST_P(CacheOfType, StartsSmallAndGrowsWithNoChangeOfBits) {
  KvCache grown(convention, options), whole(convention, options);
  const Tokens tokens(random, 200, options);
  const Angles all = angles_after(whole, text(200));
  std::vector<std::size_t> bytes;
  for (Index layer = 0; layer < options.layers; ++layer)
    attend(test_cpu(), {.k = tokens.k, .v = tokens.v}, all, whole.layer(layer), {});
  for (const Span part : {Span{0, 20}, Span{20, 65}, Span{65, 200}}) {
    const Angles angles = angles_after(grown, text(part.size()));
    for (Index layer = 0; layer < options.layers; ++layer)
      attend(test_cpu(), {.k = tokens.part(part).k, .v = tokens.part(part).v}, angles, grown.layer(layer),
             {});
    bytes.push_back(grown.bytes());
  }
  EXPECT_EQ(bytes, (std::vector{whole.bytes() / 4, whole.bytes() / 2, whole.bytes()}));
  EXPECT_EQ(probe(grown), probe(whole));
}

TEST(CacheEdit, RewindsTheCursorPastTokensRemovedFromTheEnd) {
  std::mt19937 random(6);
  Mirror mirror = mirror_of_small_prompt(random);
  mirror.remove({8, 10});
  EXPECT_EQ(mirror.cache.sequence().cursor(), 7);
  EXPECT_TRUE(mirror.cache.rewind(8));
  EXPECT_EQ(mirror.cache.sequence().cursor(), 5);
}

TEST_P(CacheOfType, ForgetsNaNsThatWereRemoved) {
  Mirror mirror(convention, options);
  Tokens spoilt(random, 3, options);
  spoilt.k = Tensor(spoilt.k.view().shape());
  spoilt.v = Tensor(spoilt.v.view().shape());
  mirror.append(random, text(21));
  EXPECT_TRUE(std::isnan(mirror.append(spoilt, angles_after(mirror.cache, text(3)))));
  mirror.append(random, text(5));
  mirror.remove({21, 24});
  for (const Index count : {1, 300}) EXPECT_LT(mirror.append(random, text(count)), tolerance(GetParam()));
}

TEST(CacheEdit, LetsForksGrowOnTheirOwnThreads) {
  std::mt19937 random(4);
  const Mirror parent = mirror_of_small_prompt(random);
  const reference::Matrix before = probe(parent.cache);
  const Tokens tokens(random, 20, kSmallCache);
  const Angles angles = angles_after(parent.cache, text(20));
  std::vector<Tensor> outs(4, tokens.blank_out());
  {
    std::vector<std::jthread> threads;
    threads.reserve(outs.size());
    for (const Tensor& out : outs) {
      threads.emplace_back([&, to = out.view(), fork = parent.cache.fork()]() mutable {
        Context cpu({.threads = 1});
        attend(cpu, tokens.all(), angles, fork.layer(0), to, {.mask = Mask::causal()});
      });
    }
  }
  for (const Tensor& out : outs) EXPECT_TRUE(out == outs.front());
  EXPECT_EQ(probe(parent.cache), before);
}

}  // namespace
}  // namespace polyrope::testing
