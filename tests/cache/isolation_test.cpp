// Nothing that one caller or one sequence does may change another's bits.

#include <omp.h>

#include <latch>
#include <thread>

#include "cache/mirror.h"
#include "polyrope/rotate.h"

namespace polyrope::testing {
namespace {

constexpr int kCallers = 8;

/// Rotation, one-shot attention, and a fork's prefill, edit and decode. All of its inputs are shared.
struct SharedJob {
  SharedJob(std::mt19937& random, const Convention& convention, const CacheOptions& options)
      : tokens(random, 300, options), prompt(mixed_prompt(convention, 300)), parent(convention, options) {
    attend(test_cpu(), tokens.part({0, 260}), prompt.angles({0, 260}), parent.layer(0),
           tokens.blank_out().view().tokens({0, 260}), {.mask = Mask::causal()});
  }

  std::vector<Tensor> run(int threads) const {
    Context cpu({.threads = threads, .always_onednn = kAlwaysOneDnn});
    std::vector<Tensor> results{tokens.k, tokens.blank_out(), tokens.blank_out()};
    rotate(cpu, angles, results[0]);
    const Type precision = parent.options().type == Type::kF32 ? Type::kF32 : Type::kBf16;
    attend(cpu, tokens.all(), angles, results[1], {.mask = Mask::causal(), .precision = precision});
    KvCache cache = parent.fork();
    for (const Span slots : {Span{260, 299}, Span{299, 300}}) {
      attend(cpu, tokens.part(slots), angles_after(cache, text(slots.size())), cache.layer(0),
             results[2].view().tokens(slots), {.mask = Mask::causal()});
      cache.remove({5, 9}, Gap::kClose);
    }
    return results;
  }

  Tokens tokens;
  Sequence prompt;
  Angles angles = prompt.angles();
  KvCache parent;
};

TEST_P(CacheOfType, GivesEightThreadsWithTheirOwnContextsTheSoloBits) {
  const SharedJob job(random, convention, options);
  std::vector<std::vector<Tensor>> results(kCallers);
  std::latch start(kCallers);
  {
    std::vector<std::jthread> callers(kCallers);
    for (int caller = 0; caller < kCallers; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        start.arrive_and_wait();
        results[caller] = job.run(1 + caller % 3);
      });
    }
  }
  EXPECT_TRUE(results == std::vector(kCallers, job.run(1)));
}

TEST_P(CacheOfType, GivesTheSoloBitsInsideTheCallersOpenMpRegionAndLeavesItsSettings) {
  const SharedJob job(random, convention, options);
  const int threads = omp_get_max_threads(), levels = omp_get_max_active_levels();
  const std::vector<Tensor> solo = job.run(1);
  for (const int nesting : {1, 2}) {  // with 1, the library's own team has one thread
    omp_set_max_active_levels(nesting);
    std::vector<std::vector<Tensor>> results(3);
#pragma omp parallel for num_threads(3)
    for (int caller = 0; caller < 3; ++caller) results[caller] = job.run(1 + caller);
    EXPECT_TRUE(results == std::vector(3, solo)) << nesting;
    EXPECT_EQ(omp_get_max_active_levels(), nesting);
  }
  omp_set_max_active_levels(levels);
  EXPECT_EQ(omp_get_max_threads(), threads);
}

/// The same tokens, with `value` in every channel of those in `slots`.
Tokens spoilt_with(double value, Tokens tokens, Span slots) {
  for (Tensor* x : {&tokens.q, &tokens.k, &tokens.v}) {
    reference::Matrix values = x->values();
    values.middleRows(slots.begin, slots.size()).setConstant(value);
    *x = Tensor(values, x->view().heads());
  }
  return tokens;
}

/// `call` gives one row a token. Those outside `slots` must not notice NaN or infinity in `slots`.
void expect_contained(const Tokens& tokens, Span slots, const std::function<Tensor(const Tokens&)>& call) {
  const reference::Matrix clean = call(tokens).values();
  const Index after = clean.rows() - slots.end;
  for (const double value : {double{NAN}, HUGE_VAL}) {
    const reference::Matrix out = call(spoilt_with(value, tokens, slots)).values();
    EXPECT_FALSE(out.middleRows(slots.begin, slots.size()).allFinite()) << value << " from " << slots.begin;
    EXPECT_TRUE(out.topRows(slots.begin) == clean.topRows(slots.begin) &&
                out.bottomRows(after) == clean.bottomRows(after))
        << value << " from " << slots.begin;
  }
  EXPECT_TRUE(call(tokens).values() == clean) << "the context's scratch memory kept some of it";
}

TEST(Segments, KeepNaNFromTheirNeighboursInEachPrecision) {
  std::mt19937 random(1);
  const std::vector<Index> bounds{0, 45, 52, 330, 333};
  const Tokens tokens(random, 333, kSmallCache);
  const Angles angles = mixed_prompt(three_axes(32), 333).angles();
  for (const Type precision : {Type::kF32, Type::kBf16}) {
    for (const Mask& mask : {Mask().with_segments(bounds), Mask::causal().with_segments(bounds)}) {
      for (const Span slots : {Span{45, 52}, Span{52, 330}}) {
        expect_contained(tokens, slots, [&](const Tokens& in) {
          Tensor out = in.blank_out();
          attend(test_cpu(), in.all(), angles, out, {.mask = mask, .precision = precision});
          return out;
        });
      }
    }
  }
}

TEST_P(CacheOfType, KeepsNaNFromTheOtherEntriesOfABatchAndFromItsForks) {
  // The entries are forks that share a full page and an unfinished one. The second fills that page.
  KvCache parent(convention, options);
  const Tokens prefix(random, 470, options);
  for (Index layer = 0; layer < 2; ++layer)
    feed(parent, prefix, mixed_prompt(convention, 470).angles(), layer);
  const reference::Matrix before = probe(parent);
  const Angles one = angles_after(parent, text(1)), many = angles_after(parent, text(50));
  for (const Span slots : {Span{0, 1}, Span{1, 51}}) {
    expect_contained(Tokens(random, 52, options), slots, [&](const Tokens& in) {
      KvCache forks[] = {parent.fork(), parent.fork(), parent.fork()};
      const BatchEntry batch[] = {
          {&one, forks[0].layer(0)}, {&many, forks[1].layer(0)}, {&one, forks[2].layer(0)}};
      Tensor out = in.blank_out();
      attend(test_cpu(), in.all(), batch, out, {.mask = Mask::causal()});
      return out;
    });
  }
  EXPECT_EQ(probe(parent), before);
}

}  // namespace
}  // namespace polyrope::testing
