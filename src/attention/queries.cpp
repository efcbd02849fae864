#include "attention/queries.h"

#include <algorithm>
#include <cmath>

#include "attention/modifiers/relative_tables.h"
#include "base/require.h"
#include "rotary/learned_sinks.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

void require_bias(std::span<const float> bias, std::string_view name, Index count, std::string_view of_what) {
  require(bias.empty() || std::ssize(bias) == count, "{} has {} values, but needs one for each of the {} {}",
          name, bias.size(), count, of_what);
  // Scores are kept in base 2, and must not overflow there.
  constexpr float kLargest = 1e30F;
  const Eigen::Map<const Eigen::ArrayXf> values(bias.data(), std::ssize(bias));
  require(bias.empty() || values.maxCoeff<Eigen::PropagateNaN>() <= kLargest,
          "{} holds NaN or a value above {}", name, kLargest);
}

}  // namespace

Results Results::part(Span tokens, Span heads) const {
  return {out.tokens(tokens).heads(heads),
          log_sum_exp ? log_sum_exp + tokens.begin * log_sum_exp_stride + heads.begin : nullptr,
          log_sum_exp_stride};
}

Queries::Queries(ConstView q, const Angles& angles, Index first_angle, const KeySide& keys,
                 const Results& results, const AttendOptions& options, std::pmr::memory_resource* memory)
    : q(q),
      results(results),
      key_heads(keys.shape.heads),
      group_size(q.heads() / key_heads),
      mask(keys.mask, q.tokens(), keys.shape.tokens),
      rotator(angles, memory, options.query_norm),
      first_angle(first_angle),
      scale(
          options.scale.value_or(angles.table().scores.gain / std::sqrt(static_cast<double>(q.channels())))),
      soft_cap(options.soft_cap.value_or(angles.table().scores.cap)),
      precision(keys.precision),
      alibi(options.alibi),
      relative(options.relative),
      key_bias(keys.bias),
      sinks(options.sinks),
      key_coordinates(keys.coordinates) {
  const std::string& unsupported = angles.table().scores.unsupported;
  require(unsupported != kLearnedSinks || !sinks.empty() || q.tokens() == 0,
          "this model has learned attention sinks, so the call needs the layer's sinks");
  require(unsupported.empty() || unsupported == kLearnedSinks || q.tokens() == 0,
          "this model changes its attention scores with {}, which attend() does not apply: use rotate() with "
          "your own attention",
          unsupported);
  require_bias(key_bias, "key_bias", mask.keys(), "keys");
  if (relative) {
    RelativePositions::Tables::of(*relative).require_fit(q, key_heads, results.out.channels(),
                                                         mask.hides_the_future());
  }

  require(!mask.has_tree() || !reads_slot_distances(),
          "distances in slots mean nothing in a tree: use ALiBi over coordinates, or a chain of drafts");
  require(key_coordinates.axes > 0 || !reads_coordinates(),
          "a reach, or ALiBi over coordinates, needs angles and the keys' coordinates");
  if (mask.reach().empty() || q.tokens() == 0) return;
  neighbourhood.emplace(mask.reach(),
                        CoordinatesView(coordinates_of_query(0), q.tokens(), angles.table().axes()),
                        key_coordinates, mask.keys(), memory);
}

const Angles& angles_of_queries(const Qkv& in, const Angles& key_angles, const AttendOptions& options) {
  require_angles_for(key_angles, in.k, "k");
  if (!options.query_angles) {
    require(in.q.tokens() <= in.k.tokens(),
            "q has {} tokens and k only {}: give the queries' positions as query_angles", in.q.tokens(),
            in.k.tokens());
    return key_angles;  // NOLINT(*-return-const-ref-from-parameter): it outlives the call, as query_angles do
  }
  require_angles_for(*options.query_angles, in.q, "q");
  require(options.query_angles->table() == key_angles.table() &&
              options.query_angles->table().scores == key_angles.table().scores,
          "query_angles come from another rotary table than the keys' angles");
  return *options.query_angles;
}

kernels::Precision precision_of(const Qkv& in, const AttendOptions& options) {
  const bool all_bf16 =
      in.q.type() == Type::kBf16 && in.k.type() == Type::kBf16 && in.v.type() == Type::kBf16;
  return kernels::precision_of(options.precision.value_or(all_bf16 ? Type::kBf16 : Type::kF32));
}

KeySide cached_key_side(const Qkv& in, Index slots, const KeyCoordinates& coordinates, const Mask* own_mask,
                        std::span<const float> own_bias, const AttendOptions& options) {
  const Mask& mask = own_mask ? *own_mask : options.mask;
  require(
      in.q.tokens() <= 1 || mask.stated(),
      "{} new queries go into a cache with no mask stated: give a causal mask for a prompt or a draft, or "
      "Mask::none() if each may see the later ones",
      in.q.tokens());
  return {{slots, in.k.heads(), in.k.channels()},
          mask,
          own_bias.empty() ? options.key_bias : own_bias,
          coordinates,
          precision_of(in, options)};
}

void require_shapes(const Qkv& in, View out, const AttendOptions& options) {
  require_inputs(in, options);
  require_shape(out, "out", {in.q.tokens(), in.q.heads(), in.v.channels()});
  require_writable(out, "out");
  require_apart(out, "out", in.q, "q");
  require_apart(out, "out", in.k, "k");
  require_apart(out, "out", in.v, "v");
}

void require_inputs(const Qkv& in, const AttendOptions& options) {
  require(in.q.heads() > 0 && in.k.heads() > 0 && in.q.heads() % in.k.heads() == 0,
          "q has {} heads, but needs a positive multiple of k's {}", in.q.heads(), in.k.heads());
  for (const Index width : {in.k.channels(), in.v.channels()}) {
    require(width > 0 && width <= kMaxHeadDim,
            "k has {} channels a head and v {}, but the limit is from 1 to {}", in.k.channels(),
            in.v.channels(), kMaxHeadDim);
  }
  require_shape(in.q, "q", {in.q.tokens(), in.q.heads(), in.k.channels()});
  require_shape(in.v, "v", {in.k.tokens(), in.k.heads(), in.v.channels()});

  require(options.log_sum_exp.empty() || std::ssize(options.log_sum_exp) == in.q.tokens() * in.q.heads(),
          "log_sum_exp has {} values, but needs {} queries x {} heads", options.log_sum_exp.size(),
          in.q.tokens(), in.q.heads());
  require(std::isfinite(options.scale.value_or(1)), "scale is {}, but must be finite",
          options.scale.value_or(1));
  const double cap = options.soft_cap.value_or(0);
  require(cap == 0 || (cap >= 1e-30 && cap <= 1e30),
          "soft_cap is {}, but must be from 1e-30 to 1e30, or 0 for none", cap);
  require_bias(options.sinks, "sinks", in.q.heads(), "query heads");
  if (options.alibi && !options.alibi->slopes.empty()) {
    const std::span<const float> slopes = options.alibi->slopes;
    require(std::ssize(slopes) == in.q.heads() &&
                std::ranges::all_of(slopes, [](float s) { return std::isfinite(s); }),
            "ALiBi has {} slopes, but needs a finite one for each of q's {} heads", slopes.size(),
            in.q.heads());
  }
  require(options.precision != Type::kF16 && options.precision != Type::kInt4,
          "precision {} is not supported: attention computes in f32, bf16 or int8",
          name_of(options.precision.value_or(Type::kF32)));
}

}  // namespace polyrope
