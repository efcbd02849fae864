#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "polyrope/attention.h"
#include "support/other_machines.h"
#include "support/prompts.h"
#include "support/refusal.h"
#include "support/tensor.h"

namespace polyrope::testing {

/// The manual's bound on products in int8. tolerance() has the finer one, on an int8 cache.
inline constexpr double kInt8Tolerance = 4e-2;

struct Sizes {
  Index keys = 100;
  Index queries = keys;
  Index heads = 4;
  Index key_heads = 2;
  Index width = 32;
  Index value_width = width;
  Type type = Type::kF32;
};

/// Seeded inputs over a mixed prompt, with the library's answer and the oracle's.
struct Case {
  explicit Case(const Sizes& sizes) : Case(sizes, three_axes(sizes.width)) {}
  Case(const Sizes& sizes, const Convention& convention)
      : sizes(sizes),
        random(sizes.keys * 1000 + sizes.width),
        q(Tensor::random(random, {sizes.queries, sizes.heads, sizes.width}, sizes.type)),
        k(Tensor::random(random, {sizes.keys, sizes.key_heads, sizes.width}, sizes.type)),
        v(Tensor::random(random, {sizes.keys, sizes.key_heads, sizes.value_width}, sizes.type)),
        angles(mixed_prompt(convention, sizes.keys).angles()) {}

  Tensor blank_out() const { return Tensor({sizes.queries, sizes.heads, sizes.value_width}, sizes.type); }

  Tensor run(const AttendOptions& options = {}, int threads = 2) const {
    Context cpu({.threads = threads, .always_onednn = kAlwaysOneDnn});
    Tensor out = blank_out();
    attend(cpu, {q, k, v}, angles, out, options);
    expect_ran_in(options.precision.value_or(sizes.type == Type::kBf16 ? Type::kBf16 : Type::kF32), cpu);
    return out;
  }

  /// f32 is never given less. A coarser precision must really run, unless the call is too small for it.
  void expect_ran_in(Type precision, const Context& cpu) const {
    if (precision == Type::kF32 && sizes.keys > 0) {
      EXPECT_EQ(share_in(Type::kF32, cpu), 1);
    }
    const Index rows = sizes.queries * sizes.heads / sizes.key_heads;
    if (cpu_has(precision) && rows > (precision == Type::kInt8 ? 128 : 32) && sizes.width % 2 == 0) {
      EXPECT_GT(share_in(precision, cpu), 0) << name_of(precision) << " did not run";
    }
  }

  reference::Problem problem() const {
    return {
        .q = reference::rotated(q.values(), angles.table(), angles.coordinates().bottomRows(sizes.queries)),
        .k = reference::rotated(k.values(), angles.table(), angles.coordinates()),
        .v = v.values(),
        .heads = sizes.heads,
        .key_heads = sizes.key_heads};
  }

  /// `sees` counts slots on both sides.
  reference::Attention expected(const reference::Sees& sees) const {
    reference::Problem wanted = problem();
    wanted.sees = [&](Index query, Index key) { return sees(query + sizes.keys - sizes.queries, key); };
    return reference::attention(wanted);
  }

  void expect_match(const Mask& mask, const reference::Sees& sees) const {
    EXPECT_LT(reference::error(run({.mask = mask}).values(), expected(sees).out), tolerance(sizes.type))
        << sizes.queries << " queries, " << sizes.keys << " keys, " << sizes.heads << "/" << sizes.key_heads
        << " heads of " << sizes.width << "/" << sizes.value_width << " in " << name_of(sizes.type);
  }

  Sizes sizes;
  std::mt19937 random;
  Tensor q, k, v;
  Angles angles;
};

using Edit = std::function<void(reference::Matrix& q, reference::Matrix& k, reference::Matrix& v)>;

/// One head of 64 channels, of which the last 32 are not rotated.
inline Case edited(const Edit& edit) {
  Convention convention = three_axes(32);
  convention.rotary.head_dim = 64;
  convention.rotary.width = 32;
  Case test({.keys = 400, .queries = 200, .heads = 1, .key_heads = 1, .width = 64}, convention);
  reference::Matrix q = test.q.values(), k = test.k.values(), v = test.v.values();
  edit(q, k, v);
  test.q = Tensor(q, 1);
  test.k = Tensor(k, 1);
  test.v = Tensor(v, 1);
  return test;
}

inline bool sees_all(Index /*slot*/, Index /*key*/) { return true; }
inline bool sees_past(Index slot, Index key) { return key <= slot; }

}  // namespace polyrope::testing
