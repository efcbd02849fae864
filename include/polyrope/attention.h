#pragma once

#include <optional>
#include <span>

#include "polyrope/angles.h"
#include "polyrope/context.h"
#include "polyrope/encodings.h"
#include "polyrope/mask.h"
#include "polyrope/norm.h"
#include "polyrope/view.h"

namespace polyrope {

/// The widest key or value head: a latent of 512 channels beside a rotated key of 64.
inline constexpr Index kMaxHeadDim = 576;

/// Unrotated inputs. Query heads are a multiple of key heads (GQA). Values may differ from keys in width.
struct Qkv {
  ConstView q;
  ConstView k;
  ConstView v;
};

struct AttendOptions {
  Mask mask;
  /// Multiplies the scores. Default: the convention's score gain / sqrt(channels of q).
  std::optional<double> scale;
  /// The type of the matrix products' inputs: f32, bf16 or int8. Default: bf16 if q, k and v all are, else
  /// f32. A finer type runs wherever it is faster, and for blocks of keys whose scores int8 would blur.
  std::optional<Type> precision;
  /// If not empty, receives ln(sum of exp(score)) as [query, head]: -infinity for a row with no keys.
  std::span<float> log_sum_exp;
  /// The queries' own angles, when they are not the last tokens among the keys.
  const Angles* query_angles = nullptr;
  std::optional<Alibi> alibi;
  std::optional<RelativePositions> relative;
  /// A scaled score s becomes cap tanh(s / cap). 0: no cap. Default: the convention's.
  std::optional<double> soft_cap;
  /// Borrowed, one for each slot, cached ones included: added to each score of that key, after any cap.
  /// -infinity hides the key.
  std::span<const float> key_bias;
  /// Borrowed, one for each query head: one more logit in each softmax, with no value (learned sinks).
  std::span<const float> sinks;
  /// Applied to each head before it is rotated (QK norm).
  std::optional<Norm> query_norm;
  std::optional<Norm> key_norm;
};

struct AppendOptions {
  /// Applied to each head of the keys before it is rotated.
  std::optional<Norm> key_norm;
};

/// out = softmax(scale rotate(q) rotate(k)^T) v, with no score matrix. `angles` covers the keys.
/// A row with no keys gives zeros. `out` must not overlap the inputs.
void attend(Context& cpu, const Qkv& in, const Angles& angles, View out, const AttendOptions& options = {});
/// The same with no rotation, as for queries and keys that are rotated already.
void attend(Context& cpu, const Qkv& in, View out, const AttendOptions& options = {});

/// Attention of some queries over one share of the keys.
struct Partial {
  ConstView out;
  std::span<const float> log_sum_exp;
};

/// Joins, in order, the results for disjoint shares of the keys into the result for all of them.
void merge(Context& cpu, std::span<const Partial> parts, View out, std::span<float> log_sum_exp = {});

}  // namespace polyrope
