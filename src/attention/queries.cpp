#include "attention/queries.h"

#include <algorithm>
#include <cmath>

#include "attention/modifiers/relative_tables.h"
#include "base/require.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

kernels::Precision precision_of(const Qkv& in, const AttendOptions& options) {
  const bool all_bf16 =
      in.q.type() == Type::kBf16 && in.k.type() == Type::kBf16 && in.v.type() == Type::kBf16;
  return kernels::precision_of(options.precision.value_or(all_bf16 ? Type::kBf16 : Type::kF32));
}

}  // namespace

Results Results::part(Span tokens, Span heads) const {
  return {out.tokens(tokens).heads(heads),
          log_sum_exp ? log_sum_exp + tokens.begin * log_sum_exp_stride + heads.begin : nullptr,
          log_sum_exp_stride};
}

Queries::Queries(const Qkv& in, const Angles& key_angles, Index keys, const Results& results,
                 const AttendOptions& options, std::pmr::memory_resource* memory)
    : q(in.q),
      results(results),
      key_heads(in.k.heads()),
      group_size(in.q.heads() / key_heads),
      mask(options.mask, in.q.tokens(), keys),
      rotator(options.query_angles ? *options.query_angles : key_angles, memory),
      first_angle(rotator.angles().tokens() - in.q.tokens()),
      scale(options.scale.value_or(key_angles.table().scores.gain /
                                   std::sqrt(static_cast<double>(in.q.channels())))),
      soft_cap(key_angles.table().scores.cap),
      precision(precision_of(in, options)),
      alibi(options.alibi),
      relative(options.relative),
      cached_keys(keys - in.k.tokens()),
      new_keys(key_angles.coordinates()) {
  const std::string& unsupported = key_angles.table().scores.unsupported;
  require(unsupported.empty() || in.q.tokens() == 0,
          "this model changes its attention scores with {}, which attend() does not apply: use rotate() with "
          "your own attention",
          unsupported);
  if (relative) RelativePositions::Tables::of(*relative).require_fit(in.q, in.v, mask.hides_the_future());
  require_angles_for(key_angles, in.k, "k");
  if (options.query_angles) {
    require_angles_for(*options.query_angles, in.q, "q");
    require(options.query_angles->table() == key_angles.table(),
            "query_angles come from another rotary table than the keys' angles");
  }
  require(first_angle >= 0, "q has {} tokens and k only {}: give the queries' positions as query_angles",
          in.q.tokens(), in.k.tokens());
}

void require_shapes(const Qkv& in, View out, const AttendOptions& options) {
  require(in.q.heads() > 0 && in.k.heads() > 0 && in.q.heads() % in.k.heads() == 0,
          "q has {} heads, but needs a positive multiple of k's {}", in.q.heads(), in.k.heads());
  for (const Index width : {in.k.channels(), in.v.channels()}) {
    require(width > 0 && width <= kMaxHeadDim,
            "k has {} channels a head and v {}, but the limit is from 1 to {}", in.k.channels(),
            in.v.channels(), kMaxHeadDim);
  }
  require_shape(in.q, "q", {in.q.tokens(), in.q.heads(), in.k.channels()});
  require_shape(in.v, "v", {in.k.tokens(), in.k.heads(), in.v.channels()});
  require_shape(out, "out", {in.q.tokens(), in.q.heads(), in.v.channels()});
  require_writable(out, "out");
  require_apart(out, "out", in.q, "q");
  require_apart(out, "out", in.k, "k");
  require_apart(out, "out", in.v, "v");

  require(options.log_sum_exp.empty() || std::ssize(options.log_sum_exp) == in.q.tokens() * in.q.heads(),
          "log_sum_exp has {} values, but needs {} queries x {} heads", options.log_sum_exp.size(),
          in.q.tokens(), in.q.heads());
  require(std::isfinite(options.scale.value_or(1)), "scale is {}, but must be finite",
          options.scale.value_or(1));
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
