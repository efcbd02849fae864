#include "base/require.h"
#include "cache/allocations.h"
#include "cache/mirror.h"

namespace polyrope::testing {
namespace {

TEST_P(CacheOfType, DecodesWithoutAllocatingBetweenPages) {
  convention.trained_length = 4096;  // a scaling that follows the length costs nothing until it stretches
  Mirror mirror(convention, options);
  // The second call doubles the table of slots, which then has room.
  for (const Index count : {1100, 1}) mirror.append(random, text(count));
  mirror.remove({4, 40}, Gap::kClose);
  Sequence prompt = mirror.cache.sequence();
  prompt.reserve(2000);
  const Tokens token(random, 1, options);
  const Tensor out = token.blank_out();
  Angles angles;
  for (const int threads : {1, 2}) {
    Context cpu({.threads = threads});
    const volatile long& count = threads == 1 ? Allocations::count : Allocations::everywhere;
    int allocating_steps = 0;
    for (int step = 0; step < 80; ++step) {
      const long before = count;
      prompt.angles(prompt.add(text(1)), angles);
      for (Index layer = 0; layer < 2; ++layer)
        attend(cpu, token.all(), angles, mirror.cache.layer(layer), out, {.mask = Mask::causal()});
      allocating_steps += count > before ? 1 : 0;
    }
    // Scratch grows on each thread's first tasks.
    EXPECT_GE(allocating_steps, 1);
    EXPECT_LE(allocating_steps, threads == 1 ? 1 : 8);
  }
}

TEST_P(CacheOfType, DecodesWithoutExtraWorkOnceLongRopeHasChanged) {
  convention.trained_length = 8;
  convention.scaling = {
      .type = Scaling::kLongRope, .short_factor = std::vector(16, 1.0), .long_factor = std::vector(16, 3.0)};
  Mirror mirror(convention, options);
  for (const Index count : {4, 30, 1}) mirror.append(random, text(count));
  const Tokens token(random, 1, options);
  const Tensor out = token.blank_out();
  Context cpu({.threads = 1});
  const Angles angles = angles_after(mirror.cache, text(1));
  attend(cpu, token.all(), angles, mirror.cache.layer(0), out);
  // Re-rotating the keys would make a table for it.
  const long before = Allocations::count;
  attend(cpu, token.all(), angles, mirror.cache.layer(1), out);
  EXPECT_EQ(Allocations::count, before);
}

TEST_P(CacheOfType, IsAsItWasWhicheverAllocationFails) {
  Mirror mirror(convention, options);
  mirror.append(random, text(250));
  for (Index slot = 0; slot < 6; ++slot)
    mirror.remove({10 * slot, 10 * slot + 1}, slot == 3 ? Gap::kClose : Gap::kKeep);
  const reference::Matrix before = probe(mirror.cache);
  const Tokens tokens(random, 16, options, 1);
  const Angles angles = angles_after(mirror.cache, text(16));
  const Tensor out = tokens.blank_out();

  const std::function<void(Context&, KvCache&)> calls[] = {
      [&](Context& cpu, KvCache& cache) {
        attend(cpu, tokens.all(), angles, cache.layer(0), out, {.mask = Mask::causal()});
      },
      [](Context&, KvCache& cache) { cache.remove({100, 120}, Gap::kClose); },
      [](Context&, KvCache& cache) { cache.shift(77, Eigen::RowVector3d(1, 2, 3)); }};
  for (const auto& call : calls) {
    long failures = 0;
    for (bool failed = true; failed; failures += failed ? 1 : 0) {
      Context cpu({.threads = 1});
      KvCache cache = mirror.cache.fork();
      Allocations::failing = Allocations::count + failures;
      try {
        call(cpu, cache);
        failed = false;
        ASSERT_LE(Allocations::count, Allocations::failing) << "a failure went unnoticed";
      } catch (const std::bad_alloc&) {
        ASSERT_EQ(cache.sequence().coordinates(), mirror.cache.sequence().coordinates());
        ASSERT_EQ(cache.bytes(), mirror.cache.bytes());
        ASSERT_EQ(probe(cache), before);
      }
      Allocations::failing = -1;
    }
    EXPECT_GT(failures, 3);
  }
}

TEST_P(CacheOfType, IsAsItWasWhicheverPauseAbandonsACall) {
  Mirror mirror(convention, options);
  mirror.append(random, text(250));
  const reference::Matrix before = probe(mirror.cache);
  const Tokens tokens(random, 16, options, 1);
  const Angles angles = angles_after(mirror.cache, text(16));
  const Tensor out = tokens.blank_out();
  Context cpu({.threads = 2});
  int patience = 0;
  for (; patience < 1000; ++patience) {
    cpu.pause_every({}, [left = patience]() mutable { require(left-- > 0, "abandoned"); });
    try {
      attend(cpu, tokens.all(), angles, mirror.cache.layer(0), out, {.mask = Mask::causal()});
      break;
    } catch (const Error&) {
      ASSERT_EQ(probe(mirror.cache), before);
    }
  }
  EXPECT_TRUE(patience > 1 && patience < 1000) << patience;
}

TEST(Cache, RefusesBadCallsAndStaysAsItWas) {
  std::mt19937 random(1);
  Mirror mirror(three_axes(32), kSmallCache);
  KvCache& cache = mirror.cache;
  mirror.append(random, text(10));
  const reference::Matrix before = probe(cache);
  const Tokens token(random, 1, kSmallCache);
  const Angles angles = angles_after(cache, text(1));
  Convention other = three_axes(32);
  other.rotary.base = 500;
  KvCache second = cache.fork();

  EXPECT_THAT([&] { feed(cache, token, other.angles(angles.coordinates())); }, Refuses("another convention"));
  EXPECT_THAT([&] { feed(cache, token, angles, 1); }, Refuses("no layer 1"));
  EXPECT_THAT([&] { feed(cache, Tokens(random, 2, kSmallCache), angles); }, Refuses("cover 1"));
  EXPECT_THAT([&] { feed(cache, Tokens(random, 1, {.heads = 1, .head_dim = 32, .value_dim = 32}), angles); },
              Refuses("k has the shape"));
  const Tokens two(random, 2, kSmallCache);
  const auto batch_with = [&](const BatchEntry& last) {
    return [&, last] {
      attend(test_cpu(), two.all(), std::vector<BatchEntry>{{&angles, cache.layer(0)}, last},
             two.blank_out());
    };
  };
  EXPECT_THAT(batch_with({&angles, cache.layer(0)}), Refuses("twice"));
  EXPECT_THAT(batch_with({&angles, second.layer(5)}), Refuses("no layer 5"));
  EXPECT_THAT([&] { cache.truncate(11); }, Refuses("11"));
  EXPECT_THAT([&] { cache.remove({5, 12}); }, Refuses("[5, 12)"));
  EXPECT_THAT([&] { cache.shift(2, Eigen::RowVector2d(1, 1)); }, Refuses("3 axes"));
  EXPECT_THAT([&] { cache.shift(2, Eigen::RowVector3d(1, NAN, 1)); }, Refuses("finite"));
  EXPECT_EQ(cache.tokens(), 10);
  EXPECT_EQ(probe(cache), before);
}

TEST(Cache, RefusesALayerWhoseTokensDisagreeWithTheOthers) {
  std::mt19937 random(2);
  KvCache cache(three_axes(32), {.layers = 2, .heads = 2, .head_dim = 32});
  const Tokens token(random, 1, kSmallCache);
  feed(cache, token, angles_after(cache, text(1)), 0);
  EXPECT_THAT([&] { feed(cache, token, angles_after(cache, text(1)), 1); },
              Refuses("other positions for slot 0"));
}

TEST(Cache, RefusesImpossibleOptions) {
  std::mt19937 random(3);
  const Convention convention = three_axes(32);
  EXPECT_THAT([&] { KvCache(convention, {}); }, Refuses("head_dim is 0"));
  EXPECT_THAT([&] { KvCache(convention, {.head_dim = 32, .type = Type::kInt4}); }, Refuses("int4"));
  KvCache latent(convention, {.heads = 2, .head_dim = 32, .value_dim = 8, .latent = true});
  const Tokens token(random, 1, kSmallCache);
  EXPECT_THAT([&] { attend(test_cpu(), {.k = token.k}, angles_after(latent, text(1)), latent.layer(0), {}); },
              Refuses("the latent"));
}

}  // namespace
}  // namespace polyrope::testing
