#pragma once

#include <optional>
#include <span>

#include "polyrope/angles.h"
#include "polyrope/context.h"
#include "polyrope/encodings.h"
#include "polyrope/mask.h"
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
};

/// out = softmax(scale rotate(q) rotate(k)^T) v, with no score matrix. `angles` covers the keys.
/// A row with no keys gives zeros. `out` must not overlap the inputs.
void attend(Context& cpu, const Qkv& in, const Angles& angles, View out, const AttendOptions& options = {});

/// Attention of some queries over one share of the keys.
struct Partial {
  ConstView out;
  std::span<const float> log_sum_exp;
};

/// Joins, in order, the results for disjoint shares of the keys into the result for all of them.
void merge(Context& cpu, std::span<const Partial> parts, View out, std::span<float> log_sum_exp = {});

}  // namespace polyrope
