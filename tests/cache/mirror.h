#pragma once

#include <gtest/gtest.h>

#include "polyrope/cache.h"
#include "support/other_machines.h"
#include "support/prompts.h"
#include "support/refusal.h"
#include "support/tensor.h"

namespace polyrope::testing {

/// The unrotated inputs of some new tokens.
struct Tokens {
  Tokens(std::mt19937& random, Index count, const CacheOptions& options, Index group = 2)
      : q(Tensor::random(random, {count, group * options.heads, options.head_dim})),
        k(Tensor::random(random, {count, options.heads, options.head_dim})),
        v(Tensor::random(random, {count, options.heads, options.value_dim})) {}

  Qkv part(Span span) const { return {q.view().tokens(span), k.view().tokens(span), v.view().tokens(span)}; }
  Qkv all() const { return {q, k, v}; }
  Tensor blank_out() const { return Tensor({q.view().tokens(), q.view().heads(), v.view().channels()}); }

  Tensor q, k, v;
};

inline Context& test_cpu() {
  static Context cpu({.threads = 2, .always_onednn = kAlwaysOneDnn});
  return cpu;
}

/// The angles of a segment at a cache's cursor.
inline Angles angles_after(const KvCache& cache, const Segment& segment) {
  Sequence sequence = cache.sequence();
  return sequence.angles(sequence.add(segment));
}

/// Appends to one layer under a causal mask.
inline Tensor feed(KvCache& cache, const Tokens& tokens, const Angles& angles, Index layer = 0) {
  Tensor out = tokens.blank_out();
  attend(test_cpu(), tokens.all(), angles, cache.layer(layer), out, {.mask = Mask::causal()});
  return out;
}

/// What a fork gives for one fixed token in each layer: equal for caches that hold the same bits.
inline reference::Matrix probe(const KvCache& cache) {
  std::mt19937 random(99);
  const Tokens token(random, 1, cache.options());
  const Angles angles = angles_after(cache, text(1));
  KvCache fork = cache.fork();
  reference::Matrix outs(cache.options().layers, 2 * cache.options().heads * cache.options().value_dim);
  for (Index layer = 0; layer < outs.rows(); ++layer)
    outs.row(layer) = feed(fork, token, angles, layer).values();
  return outs;
}

/// A cache beside its naive model: raw keys, values and coordinates, rotated afresh for every call.
struct Mirror {
  Mirror(const Convention& convention, const CacheOptions& options)
      : cache(convention, options),
        k(0, options.heads * options.head_dim),
        v(0, options.heads * cache.options().value_dim),
        coordinates(0, std::ssize(convention.axes())) {}

  Mirror fork() const { return {cache.fork(), *this}; }

  /// Feeds every layer the same tokens, and returns the worst error against the model.
  double append(const Tokens& tokens, const Angles& angles) {
    remember(tokens.k.values(), tokens.v.values(), angles.coordinates());
    const reference::Matrix wanted =
        reference::attention(
            {.q = reference::rotated(tokens.q.values(), angles.table(), angles.coordinates()),
             .k = reference::rotated(k, angles.table(), coordinates),
             .v = v,
             .heads = tokens.q.view().heads(),
             .key_heads = cache.options().heads,
             .sees = reference::causal(angles.tokens(), k.rows())})
            .out;
    Eigen::VectorXd errors(cache.options().layers);
    for (Index layer = 0; layer < errors.size(); ++layer) {
      errors[layer] = reference::error(feed(cache, tokens, angles, layer).values(), wanted);
    }
    return errors.maxCoeff<Eigen::PropagateNaN>();
  }

  double append(std::mt19937& random, const Segment& segment) {
    const Angles angles = angles_after(cache, segment);
    return append(Tokens(random, angles.tokens(), cache.options()), angles);
  }

  void truncate(Index tokens) {
    cache.truncate(tokens);
    forget({tokens, k.rows()});
  }

  void remove(Span slots, Gap gap = Gap::kKeep) {
    if (gap == Gap::kClose)
      coordinates.bottomRows(k.rows() - slots.end).array() += cache.sequence().gap(slots);
    cache.remove(slots, gap);
    forget(slots);
  }

  void shift(Index first, const Eigen::RowVectorXd& by) {
    cache.shift(first, by);
    coordinates.bottomRows(k.rows() - first).rowwise() += by;
  }

  /// Adds tokens to the model alone.
  void remember(const reference::Matrix& keys, const reference::Matrix& values,
                const reference::Matrix& positions) {
    stack(k, keys);
    stack(v, values);
    stack(coordinates, positions);
  }

  /// Drops slots from the model alone.
  void forget(Span slots) {
    cut(k, slots);
    cut(v, slots);
    cut(coordinates, slots);
  }

  KvCache cache;
  reference::Matrix k, v, coordinates;

 private:
  Mirror(KvCache fork, const Mirror& of)
      : cache(std::move(fork)), k(of.k), v(of.v), coordinates(of.coordinates) {}

  static void stack(reference::Matrix& rows, const reference::Matrix& more) {
    rows.conservativeResize(rows.rows() + more.rows(), Eigen::NoChange);
    rows.bottomRows(more.rows()) = more;
  }

  static void cut(reference::Matrix& rows, Span span) {
    const reference::Matrix rest = rows.bottomRows(rows.rows() - span.end);
    rows.conservativeResize(span.begin, Eigen::NoChange);
    stack(rows, rest);
  }
};

class CacheOfType : public ::testing::TestWithParam<Type> {
 protected:
  Convention convention = three_axes(32);
  CacheOptions options{.layers = 2, .heads = 2, .head_dim = 32, .value_dim = 24, .type = GetParam()};
  std::mt19937 random{7};
};

INSTANTIATE_TEST_SUITE_P(, CacheOfType, ::testing::Values(Type::kF32, Type::kBf16, Type::kF16, Type::kInt8),
                         [](const auto& info) { return std::string(name_of(info.param)); });

inline constexpr CacheOptions kSmallCache{.heads = 2, .head_dim = 32, .value_dim = 32};

}  // namespace polyrope::testing
