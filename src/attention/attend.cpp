// Attention without a cache.
#include "attention/source_attention.h"
#include "attention/token_order.h"
#include "base/require.h"
#include "polyrope/attention.h"

namespace polyrope {
namespace {

void attend_sequence(Runtime& runtime, Queries queries, const KeySource& source) {
  SourceAttention attention(runtime);
  attention.add(queries, source);
  attention.run();
}

Queries queries_of(Runtime& runtime, const Qkv& in, const Angles& angles, const KeyCoordinates& coordinates,
                   View out, const AttendOptions& options) {
  return {in.q,
          angles,
          angles.tokens() - in.q.tokens(),
          {in.k.shape(), options.mask, options.key_bias, coordinates, precision_of(in, options)},
          results_of(out, options.log_sum_exp),
          options,
          &runtime.lists};
}

/// Runs on copies of the tensors in which token i is the caller's order[i].
void attend_in_order(Runtime& runtime, std::span<const Index> order, const Qkv& in, const Angles& angles,
                     View out, AttendOptions options) {
  const Reordering reordering(runtime, order, in, out, options);
  const Angles reordered(std::make_shared<RotaryTable>(angles.table()),
                         angles.coordinates()(order, Eigen::all));
  options.key_bias = reordering.key_bias();
  options.log_sum_exp = reordering.log_sum_exp();
  const Rotator rotator(reordered, &runtime.lists, options.key_norm);
  attend_sequence(runtime,
                  queries_of(runtime, reordering.in(), reordered, KeyCoordinates::of(reordered),
                             reordering.out(), options),
                  {reordering.in().k, reordering.in().v, rotator});
  reordering.return_results();
}

}  // namespace

void attend(Context& cpu, const Qkv& in, const Angles& angles, View out, const AttendOptions& options) {
  require_shapes(in, out, options);
  Runtime& runtime = Runtime::of(cpu);
  Queries queries = queries_of(runtime, in, angles_of_queries(in, angles, options),
                               KeyCoordinates::of(angles), out, options);
  const Rotator rotator(angles, &runtime.lists, options.key_norm);
  const std::vector<Index> order = options.query_angles ? std::vector<Index>() : better_order(queries);
  if (!order.empty()) return attend_in_order(runtime, order, in, angles, out, options);
  attend_sequence(runtime, std::move(queries), {in.k, in.v, rotator});
}

void attend(Context& cpu, const Qkv& in, View out, const AttendOptions& options) {
  require_shapes(in, out, options);
  require(!options.query_angles, "query_angles need angles for the keys too");
  Runtime& runtime = Runtime::of(cpu);
  const Angles none = no_rotation(in.q.channels(), in.q.tokens());
  const Rotator rotator(none, &runtime.lists, options.key_norm);
  attend_sequence(runtime, queries_of(runtime, in, none, {}, out, options), {in.k, in.v, rotator});
}

}  // namespace polyrope
