#include "cache/mirror.h"
#include "runtime/runtime.h"

namespace polyrope::testing {
namespace {

TEST_P(CacheOfType, MatchesTheOracleForChunksOfEverySize) {
  Mirror mirror(convention, options);
  for (const Index count : {1, 2, 7, 8, 9, 16, 17, 64, 128, 3, 1, 1, 255, 300, 1, 33}) {
    const Segment segment = count % 8 == 0 ? image({.rows = 2, .columns = count / 2}) : text(count);
    EXPECT_LT(mirror.append(random, segment), tolerance(GetParam())) << count;
  }
}

TEST_P(CacheOfType, TakesOddAndWideHeadsAndBf16Inputs) {
  for (const Index width : {7, 72, 96, 256}) {
    Mirror mirror(three_axes(width), {.head_dim = width, .value_dim = width, .type = GetParam()});
    for (const Index count : {270, 1}) {
      Tokens tokens(random, count, mirror.cache.options(), 1);
      for (Tensor* x : {&tokens.q, &tokens.k, &tokens.v}) *x = Tensor(x->values(), 1, Type::kBf16);
      EXPECT_LT(mirror.append(tokens, angles_after(mirror.cache, text(count))),
                std::max(tolerance(GetParam()), tolerance(Type::kBf16)));
    }
  }
}

TEST(Cache, GivesTheOneShotResultWhereverThePromptIsCut) {
  std::mt19937 random(1);
  const Sequence prompt = small_prompt(three_axes(32));
  const Tokens tokens(random, 10, kSmallCache);
  const Tensor whole = tokens.blank_out();
  attend(test_cpu(), tokens.all(), prompt.angles(), whole, {.mask = Mask::causal()});
  for (Index cut = 0; cut <= 10; ++cut) {
    KvCache cache(prompt.convention(), kSmallCache);
    const Tensor out = tokens.blank_out();
    for (const Span chunk : {Span{0, cut}, Span{cut, 10}}) {
      attend(test_cpu(), tokens.part(chunk), prompt.angles(chunk), cache.layer(0), out.view().tokens(chunk),
             {.mask = Mask::causal()});
    }
    EXPECT_LT(reference::error(out.values(), whole.values()), 1e-6) << cut;
    EXPECT_EQ(cache.sequence().cursor(), 7);
  }
}

TEST(Cache, ServesABatchAsItServesEachSequenceAlone) {
  std::mt19937 random(2);
  const Convention convention = three_axes(32);
  const Sequence prompts[] = {small_prompt(convention), mixed_prompt(convention, 3),
                              mixed_prompt(convention, 1400)};
  std::vector<KvCache> caches;
  std::vector<Angles> angles;
  for (const Sequence& prompt : prompts) {
    KvCache& cache = caches.emplace_back(convention, kSmallCache);
    feed(cache, Tokens(random, prompt.tokens(), kSmallCache), prompt.angles());
    angles.push_back(angles_after(cache, text(std::ssize(caches))));
  }
  EXPECT_EQ(angles[0].coordinates()(0, 1), 7);
  EXPECT_EQ(angles[1].coordinates()(0, 1), 3);

  const Tokens tokens(random, 6, kSmallCache);
  const Span shares[] = {{0, 1}, {1, 3}, {3, 6}};
  const Tensor alone = tokens.blank_out();
  std::vector<BatchEntry> batch;
  for (size_t index = 0; index < 3; ++index) {
    KvCache fork = caches[index].fork();
    attend(test_cpu(), tokens.part(shares[index]), angles[index], fork.layer(0),
           alone.view().tokens(shares[index]), {.mask = Mask::causal()});
    batch.push_back({&angles[index], caches[index].layer(0)});
  }
  const Tensor together = tokens.blank_out();
  attend(test_cpu(), tokens.all(), batch, together, {.mask = Mask::causal()});
  EXPECT_TRUE(together == alone);
  EXPECT_EQ(caches[0].sequence().cursor(), 8);
  EXPECT_EQ(caches[1].sequence().cursor(), 5);
}

TEST(Cache, VerifiesSpeculativeTokensAsSingleStepsWould) {
  std::mt19937 random(3);
  const Sequence prompt = small_prompt(three_axes(32));
  KvCache together(prompt.convention(), kSmallCache);
  feed(together, Tokens(random, 10, kSmallCache), prompt.angles());
  KvCache singly = together.fork();

  const Tokens drafts(random, 3, kSmallCache);
  feed(together, drafts, angles_after(together, text(3)));
  for (Index token = 0; token < 3; ++token) {
    const Qkv one = drafts.part({token, token + 1});
    attend(test_cpu(), {.k = one.k, .v = one.v}, angles_after(singly, text(1)), singly.layer(0), {});
  }
  EXPECT_EQ(together.sequence().coordinates().col(2).tail(3), Eigen::Vector3d(7, 8, 9));
  EXPECT_EQ(probe(together), probe(singly));
  together.truncate(11);
  EXPECT_EQ(together.sequence().cursor(), 8);
}

TEST(Cache, SplitsTheKeysOfOneHeadAndGivesOneThreadsBits) {
  std::mt19937 random(4);
  const CacheOptions options{.heads = 1, .head_dim = 16, .value_dim = 16};
  const Sequence prompt = mixed_prompt(three_axes(16), 32768);
  const Tokens past(random, 32768, options, 1);
  KvCache cache(prompt.convention(), options);
  attend(test_cpu(), {.k = past.k, .v = past.v}, prompt.angles(), cache.layer(0), {});

  const Tokens token(random, 1, options, 16);
  const Angles angles = angles_after(cache, text(1));
  std::vector<Tensor> outs;
  for (const int threads : {1, 4}) {
    Context cpu({.threads = threads});
    attend(cpu, token.all(), angles, cache.layer(0), outs.emplace_back(token.blank_out()));
    cache.truncate(32768);
    // Each part of the keys leaves 16 rows to merge: enough parts for 64 threads.
    EXPECT_GE(Runtime::of(cpu).partials.bytes(), 64 * 16 * 16 * Index{sizeof(float)});
  }
  EXPECT_TRUE(outs[0] == outs[1]);
}

TEST(Cache, SlidesAMaskOverItsSlots) {
  std::mt19937 random(5);
  const Sequence prompt = mixed_prompt(three_axes(32), 900);
  const Tokens tokens(random, 900, kSmallCache);
  const AttendOptions options{.mask = Mask::sliding({.recent = 77, .sinks = 5})};
  const Tensor whole = tokens.blank_out();
  attend(test_cpu(), tokens.all(), prompt.angles(), whole, options);
  KvCache cache(prompt.convention(), kSmallCache);
  const Tensor out = tokens.blank_out();
  for (const Span chunk : {Span{0, 700}, Span{700, 701}, Span{701, 900}}) {
    attend(test_cpu(), tokens.part(chunk), prompt.angles(chunk), cache.layer(0), out.view().tokens(chunk),
           options);
  }
  EXPECT_LT(reference::error(out.values(), whole.values()), 1e-6);
}

TEST(Cache, KeepsInt8KeysFineBesideOutlierChannels) {
  std::mt19937 random(6);
  Convention convention = three_axes(128);
  convention.rotary.base = 1e8;
  Mirror mirror(convention, {.head_dim = 128, .type = Type::kInt8});
  for (const Index count : {768, 8}) {
    Tokens tokens(random, count, mirror.cache.options());
    reference::Matrix k = tokens.k.values();
    reference::Matrix q = tokens.q.values();
    for (const Index channel : {10, 30, 50, 61}) {  // as in real keys: large, and met by small queries
      k.col(channel) *= 100;
      for (const Index column : {channel, channel + 64, channel + 128, channel + 192}) q.col(column) /= 100;
    }
    k.col(63).array() += 20;
    tokens.k = Tensor(k, 1);
    tokens.q = Tensor(q, 2);
    EXPECT_LT(mirror.append(tokens, angles_after(mirror.cache, text(count))), tolerance(Type::kInt8));
  }
}

TEST_P(CacheOfType, NeverMixesBasesUnderAScalingThatFollowsTheLength) {
  for (const Scaling& scaling :
       {Scaling{.type = Scaling::kDynamicNtk, .factor = 2}, Scaling{.type = Scaling::kTiered},
        Scaling{.type = Scaling::kLongRope,
                .factor = 4,
                .short_factor = std::vector(16, 1.1),
                .long_factor = std::vector(16, 3.0)}}) {
    convention.scaling = scaling;
    convention.trained_length = 8;
    Mirror mirror(convention, options);
    for (const Index count : {4, 1, 11, 1, 280, 1})
      EXPECT_LT(mirror.append(random, text(count)), tolerance(GetParam()));
    mirror.remove({2, 50}, Gap::kClose);
    EXPECT_LT(mirror.append(random, image({.rows = 2, .columns = 3})), tolerance(GetParam()));
    mirror.truncate(2);
    EXPECT_LT(mirror.append(random, text(2)), tolerance(GetParam()));
  }
}

TEST_P(CacheOfType, StoresALatentOnceAndEqualsTheUncompressedComputation) {
  constexpr Index kTokens = 280, kHeads = 3, kLatent = 512, kRope = 64, kContent = 24, kValue = 20;
  const Convention latent_convention{.rotary = {.head_dim = kLatent + kRope, .first_channel = kLatent}};
  const Convention full_convention{.rotary = {.head_dim = kContent + kRope, .first_channel = kContent}};
  const auto draw = [&](Index rows, Index columns, double deviation = 1) {
    return Tensor::random(random, {rows, 1, columns}, Type::kF32, deviation).values();
  };
  const reference::Matrix stored = draw(kTokens, kLatent + kRope);
  const reference::Matrix q = draw(kTokens, kHeads * (kContent + kRope));
  const reference::Matrix up_keys = draw(kLatent, kHeads * kContent, 1 / std::sqrt(kLatent));
  const reference::Matrix up_values = draw(kLatent, kHeads * kValue, 1 / std::sqrt(kLatent));

  // The model gives each head its own keys. The cache gets queries with the keys' projection absorbed.
  reference::Matrix k(kTokens, q.cols());
  reference::Matrix absorbed(kTokens, kHeads * (kLatent + kRope));
  for (Index head = 0; head < kHeads; ++head) {
    const reference::Matrix up = up_keys.middleCols(head * kContent, kContent);
    const reference::Matrix own = q.middleCols(head * (kContent + kRope), kContent + kRope);
    k.middleCols(head * own.cols(), own.cols()) << stored.leftCols(kLatent) * up, stored.rightCols(kRope);
    absorbed.middleCols(head * stored.cols(), stored.cols()) << own.leftCols(kContent) * up.transpose(),
        own.rightCols(kRope);
  }
  Sequence prompt(latent_convention);
  prompt.add(text(kTokens));
  const reference::Problem problem{
      .q = reference::rotated(q.bottomRows(20), full_convention.table(), prompt.coordinates().bottomRows(20)),
      .k = reference::rotated(k, full_convention.table(), prompt.coordinates()),
      .v = stored.leftCols(kLatent) * up_values,
      .heads = kHeads,
      .key_heads = kHeads,
      .sees = reference::causal(20, kTokens)};

  KvCache cache(latent_convention,
                {.head_dim = kLatent + kRope, .value_dim = kLatent, .type = GetParam(), .latent = true});
  const Tensor keys(stored, 1);
  const Tensor queries(absorbed, kHeads);
  const Tensor out({kTokens, kHeads, kLatent});
  attend(test_cpu(), {.k = keys.view().tokens({0, 260})}, prompt.angles({0, 260}), cache.layer(0), {});
  for (const Span chunk : {Span{260, 279}, Span{279, 280}}) {
    attend(test_cpu(), {queries.view().tokens(chunk), keys.view().tokens(chunk)}, prompt.angles(chunk),
           cache.layer(0), out.view().tokens(chunk), {.mask = Mask::causal(), .scale = problem.scale});
  }
  reference::Matrix got(20, kHeads * kValue);
  for (Index head = 0; head < kHeads; ++head) {
    got.middleCols(head * kValue, kValue) =
        out.values().block(260, head * kLatent, 20, kLatent) * up_values.middleCols(head * kValue, kValue);
  }
  EXPECT_LT(reference::error(got, reference::attention(problem).out), tolerance(GetParam()));
  EXPECT_LE(cache.bytes(), 2 * 256 * (kLatent + kRope) * std::max<Index>(size_of(GetParam()), 2));
}

TEST_P(CacheOfType, TakesLittleMoreMemoryThanItsKeysAndValues) {
  for (const Index width : {64, 80, 112, 128}) {
    const Sequence prompt = mixed_prompt(three_axes(width), 16385);
    const TokenMatrix<float> zeros = TokenMatrix<float>::Zero(16385, width);
    KvCache cache(prompt.convention(), {.head_dim = width, .type = GetParam()});
    attend(test_cpu(), {.k = {zeros, 1}, .v = {zeros, 1}}, prompt.angles(), cache.layer(0), {});
    EXPECT_LT(static_cast<double>(cache.bytes()),
              1.1 * static_cast<double>(2 * zeros.size() * size_of(GetParam())));
  }
}

}  // namespace
}  // namespace polyrope::testing
