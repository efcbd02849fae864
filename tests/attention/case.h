#pragma once

#include <gtest/gtest.h>

#include "polyrope/attention.h"
#include "support/other_machines.h"
#include "support/prompts.h"
#include "support/refusal.h"
#include "support/tensor.h"

namespace polyrope::testing {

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
    return out;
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

inline bool sees_all(Index /*slot*/, Index /*key*/) { return true; }
inline bool sees_past(Index slot, Index key) { return key <= slot; }

}  // namespace polyrope::testing
