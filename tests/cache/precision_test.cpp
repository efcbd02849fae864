// What the stored types keep: biased keys, rejected drafts, NaN and changing frequencies.
#include "cache/mirror.h"
#include "support/biased_keys.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

Tokens biased_tokens(std::mt19937& random, Index count, const CacheOptions& options) {
  Tokens tokens(random, count, options);
  tokens.q = with_query_bias(tokens.q);
  tokens.k = with_key_bias(tokens.k);
  return tokens;
}

double append_biased(Mirror& mirror, std::mt19937& random, Index count) {
  return mirror.append(biased_tokens(random, count, mirror.cache.options()),
                       angles_after(mirror.cache, text(count)));
}

/// f32 itself blurs scores of several thousand by this much.
double biased_tolerance(Type type) { return std::max(tolerance(type), 1e-3); }

TEST_P(CacheOfType, HoldsKeysWithALargeBiasHoweverTheyArrive) {
  for (const std::vector<Index>& chunks :
       {std::vector<Index>{600, 1}, {1, 1, 1, 252, 1, 1, 90, 1}, {9, 246, 40, 1}}) {
    Mirror mirror(like_qwen2(), {.heads = 2, .head_dim = 128, .value_dim = 16, .type = GetParam()});
    for (const Index count : chunks) {
      EXPECT_LT(append_biased(mirror, random, count), biased_tolerance(GetParam()))
          << chunks.front() << ", " << count;
    }
  }
}

TEST_P(CacheOfType, HoldsKeysThatAreUnlikeTheFirstOfTheirPage) {
  const CacheOptions wide{.head_dim = 128, .value_dim = 16, .type = GetParam()};
  // The share of the bias in the first key, which may be an attention sink, and in the others.
  for (const auto& [in_first, in_rest] : {std::pair(0.0, 1.0), {0.5, 1.0}, {1.0, 0.0}}) {
    for (const std::vector<Index>& chunks : {std::vector<Index>{1, 1, 1, 330}, {2, 331}, {333}}) {
      Tokens tokens = biased_tokens(random, 333, wide);
      const reference::Matrix plain = Tensor::random(random, {333, 1, 128}).values();
      const reference::Matrix bias = with_key_bias(Tensor(plain, 1)).values() - plain;
      reference::Matrix k = plain + in_rest * bias;
      k.row(0) = plain.row(0) + in_first * bias.row(0);
      // One of the two query heads looks away from the first key, and the other at it.
      reference::Matrix q = tokens.q.values();
      q.leftCols(128) *= -1;

      Mirror mirror(like_qwen2(), wide);
      Index first = 0;
      for (const Index count : chunks) {
        Tokens chunk(random, count, wide);
        chunk.q = Tensor(q.middleRows(first, count), 2);
        chunk.k = Tensor(k.middleRows(first, count), 1);
        first += count;
        EXPECT_LT(mirror.append(chunk, angles_after(mirror.cache, text(count))), biased_tolerance(GetParam()))
            << in_first << " and " << in_rest << " after a chunk of " << chunks.front();
      }
    }
  }
}

TEST_P(CacheOfType, HoldsBiasedKeysAfterWildBranchesOfADraftTreeArePruned) {
  const CacheOptions wide{.head_dim = 128, .value_dim = 16, .type = GetParam()};
  const Tokens prompt = biased_tokens(random, 250, wide), tame = biased_tokens(random, 10, wide),
               rest = biased_tokens(random, 248, wide);
  const auto error_after = [&](double factor) {
    Mirror mirror(like_qwen2(), wide);
    mirror.append(prompt, angles_after(mirror.cache, text(250)));
    Tokens tree = tame;
    reference::Matrix k = tree.k.values();
    k.topRows(8) *= factor;
    tree.k = Tensor(k, 1);
    mirror.append(tree, angles_after(mirror.cache, text(10)));
    mirror.remove({250, 258});
    return mirror.append(rest, angles_after(mirror.cache, text(248)));
  };
  const double bound = std::max(biased_tolerance(GetParam()), 1.1 * error_after(1));
  EXPECT_LT(bound, 4e-2);
  for (const double factor : {0.0, 30.0, double{NAN}}) EXPECT_LT(error_after(factor), bound) << factor;
}

TEST_P(CacheOfType, FollowsABiasThatChangesWithinTheFirstKeys) {
  Mirror mirror(like_qwen2(), {.head_dim = 128, .value_dim = 16, .type = GetParam()});
  Tokens tokens = biased_tokens(random, 200, mirror.cache.options());
  reference::Matrix k = tokens.k.values();
  k.bottomRows(194) = with_key_bias(tokens.k).values().bottomRows(194);
  tokens.k = Tensor(k, 1);
  EXPECT_LT(mirror.append(tokens, angles_after(mirror.cache, text(200))), biased_tolerance(GetParam()));
}

TEST_P(CacheOfType, LetsNoWildKeyBlurItsNeighbours) {
  const CacheOptions wide{.head_dim = 128, .value_dim = 16, .type = GetParam()};
  for (const Index before : {0, 3, 100}) {
    for (const double factor : {500.0, 1e30}) {
      Mirror mirror(like_qwen2(), wide);
      if (before > 0) mirror.append(random, text(before));
      for (const Index count : {1, 330}) {
        Tokens tokens(random, count, wide);
        if (count == 1) tokens.k = Tensor(factor * tokens.k.values(), 1);
        mirror.append(tokens, angles_after(mirror.cache, text(count)));
      }
      mirror.remove({before, before + 1});
      EXPECT_LT(mirror.append(random, text(5)), tolerance(GetParam())) << before << ", " << factor;
    }
  }
}

TEST_P(CacheOfType, LetsNoSegmentChangeHowAnotherIsCentred) {
  const CacheOptions wide{.head_dim = 128, .value_dim = 16, .type = GetParam()};
  const Tokens clean = biased_tokens(random, 300, wide);
  const Angles angles = mixed_prompt(like_qwen2(), 300).angles();
  const auto second_segment = [&](double factor) -> reference::Matrix {
    reference::Matrix k = clean.k.values();
    k.topRows(100) *= factor;
    KvCache cache(like_qwen2(), wide);
    const Tensor out = clean.blank_out();
    attend(test_cpu(), {clean.q, Tensor(k, 1), clean.v}, angles, cache.layer(0), out,
           {.mask = Mask::causal().with_segments({0, 100, 300})});
    return out.values().bottomRows(200);
  };
  const reference::Matrix wanted = second_segment(1);
  for (const double factor : {0.0, 1e6, double{NAN}}) EXPECT_EQ(second_segment(factor), wanted) << factor;
}

TEST_P(CacheOfType, KeepsItsCentresThroughEditsForksAndFiles) {
  Mirror mirror(like_qwen2(), {.head_dim = 128, .value_dim = 16, .type = GetParam()});
  append_biased(mirror, random, 800);
  for (Index slot = 2; slot < 200; slot += 2)
    mirror.remove({slot, slot + 6}, slot == 50 ? Gap::kClose : Gap::kKeep);
  mirror.cache = mirror.cache.fork();
  for (const Index count : {40, 1})
    EXPECT_LT(append_biased(mirror, random, count), 2 * biased_tolerance(GetParam()));

  const ScratchFolder folder;
  mirror.cache.save(folder / "cache");
  KvCache loaded = KvCache::load(folder / "cache", like_qwen2());
  EXPECT_EQ(probe(loaded), probe(mirror.cache));
  const Tokens more = biased_tokens(random, 300, loaded.options());
  const Angles angles = angles_after(loaded, text(300));
  EXPECT_TRUE(feed(loaded, more, angles) == feed(mirror.cache, more, angles));
}

TEST_P(CacheOfType, CentresBiasedKeysForCoarserProductsToo) {
  const CacheOptions wide{.head_dim = 128, .value_dim = 16, .type = GetParam()};
  const Tokens tokens = biased_tokens(random, 400, wide);
  const Angles angles = mixed_prompt(like_qwen2(), 400).angles();
  const Tensor wanted = tokens.blank_out(), out = tokens.blank_out();
  attend(test_cpu(), tokens.all(), angles, wanted, {.mask = Mask::causal()});
  KvCache cache(like_qwen2(), wide);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  attend(cpu, tokens.all(), angles, cache.layer(0), out, {.mask = Mask::causal(), .precision = Type::kBf16});
  EXPECT_LT(reference::error(out.values(), wanted.values()), GetParam() == Type::kInt8 ? 2.5e-2 : 2e-2);
  EXPECT_GE(share_in(Type::kBf16, cpu), cpu_has(Type::kBf16) ? 0.5 : 0);
}

TEST_P(CacheOfType, AddsTheCentreBackToALatentValue) {
  const Convention latent{.rotary = {.head_dim = 48, .first_channel = 32}};
  Tokens tokens(random, 40, {.heads = 1, .head_dim = 48, .value_dim = 32});
  reference::Matrix k = tokens.k.values();
  k.col(5).array() += 200;
  tokens.k = Tensor(k, 1);
  tokens.v = Tensor(k.leftCols(32), 1);
  const Angles angles = mixed_prompt(latent, 40).angles();
  const Tensor wanted = tokens.blank_out(), out = tokens.blank_out();
  attend(test_cpu(), tokens.all(), angles, wanted, {.mask = Mask::causal()});
  KvCache cache(latent, {.head_dim = 48, .value_dim = 32, .type = GetParam(), .latent = true});
  attend(test_cpu(), {tokens.q, tokens.k}, angles, cache.layer(0), out, {.mask = Mask::causal()});
  EXPECT_LT(reference::error(out.values(), wanted.values()), tolerance(GetParam()) / 10);
}

TEST(Int8Cache, QuantizesAPageOnce64TokensFollowIt) {
  std::mt19937 random(1);
  Mirror mirror(three_axes(32), {.heads = 2, .head_dim = 32, .value_dim = 32, .type = Type::kInt8});
  mirror.append(random, text(256 + 63));
  const std::size_t all_bf16 = mirror.cache.bytes();
  EXPECT_LT(mirror.append(random, text(1)), tolerance(Type::kInt8));
  EXPECT_NEAR(static_cast<double>(mirror.cache.bytes()) / static_cast<double>(all_bf16), 0.75, 0.03);
}

TEST(Int8Cache, QuantizesAPageOnceItsWildKeyIsGone) {
  std::mt19937 random(2);
  const CacheOptions options{.head_dim = 32, .value_dim = 32, .type = Type::kInt8};
  for (const bool truncates : {false, true}) {
    // The other keys are wide too, and the first comes alone.
    Tokens tokens(random, 400, options);
    reference::Matrix k = 30 * tokens.k.values();
    k(200, 1) = 1e6;
    tokens.k = Tensor(k, 1);
    KvCache cache(three_axes(32), options);
    feed(cache, Tokens(random, 1, options), angles_after(cache, text(1)));
    feed(cache, tokens, angles_after(cache, text(400)));
    const std::size_t all_bf16 = cache.bytes();
    truncates ? cache.truncate(201) : cache.remove({201, 202});
    const Index more = truncates ? 200 : 1;
    feed(cache, Tokens(random, more, options), angles_after(cache, text(more)));
    EXPECT_LT(cache.bytes(), 0.8 * all_bf16) << truncates;
  }
}

TEST_P(CacheOfType, KeepsNoTraceOfRejectedDrafts) {
  const CacheOptions wide{.head_dim = 128, .value_dim = 16, .type = GetParam()};
  const Tokens prompt = biased_tokens(random, 250, wide), drafts = biased_tokens(random, 64, wide),
               rest = biased_tokens(random, 100, wide);
  const auto after_drafts = [&](std::optional<double> factor) {
    KvCache cache(like_qwen2(), wide);
    feed(cache, prompt, angles_after(cache, text(250)));
    if (factor) {
      Tokens wild = drafts;
      wild.k = Tensor(*factor * drafts.k.values(), 1);
      feed(cache, wild, angles_after(cache, text(64)));
      cache.truncate(250);
    }
    return feed(cache, rest, angles_after(cache, text(100)));
  };
  for (const double factor : {1.0, 30.0, double{NAN}})
    EXPECT_TRUE(after_drafts(factor) == after_drafts({})) << factor;
}

TEST_P(CacheOfType, KeepsNaNWithinItsSegment) {
  const std::vector<Index> bounds{0, 45, 52, 330, 400};
  const Tokens clean(random, 400, options);
  const Sequence prompt = mixed_prompt(convention, 400);
  const Tensor wanted = clean.blank_out();
  attend(test_cpu(), clean.all(), prompt.angles(), wanted, {.mask = Mask::causal().with_segments(bounds)});

  for (const Type precision : {Type::kF32, Type::kBf16, Type::kInt8}) {
    for (Tensor Tokens::* part : {&Tokens::k, &Tokens::v}) {
      for (const double poison : {double{NAN}, HUGE_VAL}) {
        Tokens tokens = clean;
        reference::Matrix values = (tokens.*part).values();
        values(48, 3) = poison;
        tokens.*part = Tensor(values, 2);
        KvCache cache(convention, options);
        const Tensor out = clean.blank_out();
        attend(test_cpu(), tokens.all(), prompt.angles(), cache.layer(0), out,
               {.mask = Mask::causal().with_segments(bounds), .precision = precision});
        reference::Matrix got = out.values();
        EXPECT_FALSE(got.middleRows(48, 4).allFinite());
        got.middleRows(45, 7) = wanted.values().middleRows(45, 7);
        EXPECT_LT(reference::error(got, wanted.values()), tolerance(precision) + tolerance(GetParam()));
      }
    }
  }
}

TEST_P(CacheOfType, StoresKeysAnewOnlyOnceUnderLongRope) {
  convention.trained_length = 300;
  convention.scaling = {.type = Scaling::kLongRope,
                        .factor = 4,
                        .short_factor = std::vector(16, 1.1),
                        .long_factor = std::vector(16, 3.0)};
  Mirror mirror(convention, options);
  mirror.append(random, text(298));
  mirror.shift(100, Eigen::RowVector3d(-1, -2, -1));
  // Drafts cross the trained length and are rejected, again and again.
  const auto cross = [&] {
    EXPECT_LT(mirror.append(random, text(8)), tolerance(GetParam()));
    mirror.truncate(298);
    return probe(mirror.cache);
  };
  const reference::Matrix after_one = cross();
  for (int round = 0; round < 3; ++round) EXPECT_EQ(cross(), after_one);
  EXPECT_LT(mirror.append(random, text(1)), tolerance(GetParam()));
}

TEST_P(CacheOfType, RerotatesImagesBiasedKeysAndATableForEachHead) {
  Convention stretched = like_qwen2();
  stretched.rotary.split({{"t", 1}, {"h", 1}}, Order::kPerHead);
  stretched.rotary.first_channel = 2;
  stretched.rotary.width = 124;
  stretched.rotary.pairing = Pairing::kAdjacent;
  for (Convention each : {like_qwen2(), stretched}) {
    each.trained_length = 20;
    each.scaling = {.type = Scaling::kDynamicNtk, .factor = 2};
    const CacheOptions wide{.layers = 2, .heads = 2, .head_dim = 128, .value_dim = 16, .type = GetParam()};
    Mirror mirror(each, wide);
    for (const Segment& segment :
         {text(18), image({.rows = 11, .columns = 30}), text(200), text(1), text(1)}) {
      const Angles angles = angles_after(mirror.cache, segment);
      Tokens tokens(random, angles.tokens(), wide);
      tokens.k = with_bias(tokens.k, {0, 0, 0, 40, -60});
      EXPECT_LT(mirror.append(tokens, angles), biased_tolerance(GetParam())) << angles.tokens();
    }
  }
}

TEST_P(CacheOfType, RerotatesAlikeForAnyNumberOfQueryHeads) {
  convention.trained_length = 40;
  convention.scaling = {.type = Scaling::kDynamicNtk, .factor = 3};
  Mirror mirror(convention, options);
  for (const Segment& segment : {text(37), image({.rows = 5, .columns = 9}), text(270)})
    mirror.append(random, segment);
  mirror.remove({3, 20}, Gap::kClose);
  for (const Index group : {1, 2, 3, 4, 5, 7, 8, 9, 16, 33}) {
    EXPECT_LT(mirror.append(Tokens(random, 1, options, group), angles_after(mirror.cache, text(1))),
              tolerance(GetParam()))
        << group;
  }
}

TEST(Cache, RefusesSeveralNewQueriesWithNoMaskStated) {
  std::mt19937 random(1);
  KvCache cache(three_axes(32), kSmallCache);
  const Tokens tokens(random, 3, kSmallCache);
  const Angles angles = angles_after(cache, text(3));
  const Tensor out = tokens.blank_out(), wanted = tokens.blank_out();
  EXPECT_THAT([&] { attend(test_cpu(), tokens.all(), angles, cache.layer(0), out); },
              Refuses("no mask stated"));
  EXPECT_EQ(cache.tokens(), 0);
  attend(test_cpu(), tokens.all(), angles, cache.layer(0), out, {.mask = Mask::none()});
  attend(test_cpu(), tokens.all(), angles, wanted);
  EXPECT_LT(reference::error(out.values(), wanted.values()), 1e-6);
}

}  // namespace
}  // namespace polyrope::testing
