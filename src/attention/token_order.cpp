#include "attention/token_order.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// Sorts tokens into the leaves of a k-d tree. Each cut is across the axis that is longest in units of its
/// reach.
void sort_into_bricks(std::span<Index> tokens, const CoordinatesView& coordinates,
                      std::span<const double> reach) {
  const Index groups = divide_up(std::ssize(tokens), Neighbourhood::kGroup);
  if (groups <= 1) return;
  Index longest = 0;
  double greatest_length = 0;
  for (Index axis = 0; axis < coordinates.cols(); ++axis) {
    const auto [least, most] =
        std::ranges::minmax(tokens, {}, [&](Index token) { return coordinates(token, axis); });
    const double extent = coordinates(most, axis) - coordinates(least, axis);
    if (extent == 0 || extent / reach[axis] <= greatest_length) continue;
    greatest_length = extent / reach[axis];
    longest = axis;
  }
  // An even number of groups comes first, so that a strip of queries is one brick.
  const Index half = (groups == 2 ? 1 : round_up(groups / 2, 2)) * Neighbourhood::kGroup;
  std::ranges::nth_element(tokens, tokens.begin() + half, {},
                           [&](Index token) { return std::pair(coordinates(token, longest), token); });
  sort_into_bricks(tokens.first(half), coordinates, reach);
  sort_into_bricks(tokens.subspan(half), coordinates, reach);
}

/// How many keys a strip of queries has to visit, on average over a sample.
Index keys_per_strip(const Neighbourhood& neighbourhood, Index tokens, Index strip) {
  constexpr Index kSamples = 31;
  Index keys = 0;
  for (Index sample = 0; sample < kSamples; ++sample) {
    const auto box =
        neighbourhood.box_of(piece({0, tokens}, strip, (2 * sample + 1) * tokens / (2 * kSamples * strip)));
    for (Span stretch = neighbourhood.next_stretch(box, {0, tokens}); !stretch.empty();
         stretch = neighbourhood.next_stretch(box, {stretch.end, tokens})) {
      keys += stretch.size() + Neighbourhood::kGroup;  // each stretch has a cost of its own
    }
  }
  return keys / kSamples;
}

}  // namespace

std::vector<Index> better_order(const Queries& queries) {
  // Copying a token there and back costs about as much as visiting this many keys.
  constexpr Index kCostOfCopies = 128;
  const Index tokens = queries.q.tokens();
  if (!queries.neighbourhood || queries.mask.counts_slots() || tokens != queries.mask.keys() ||
      queries.reads_slot_distances()) {
    return {};
  }
  const Index strip = std::max<Index>(Neighbourhood::kStripRows / queries.group_size, 1);
  const Index as_given = keys_per_strip(*queries.neighbourhood, tokens, strip);
  if (as_given <= 2 * kCostOfCopies) return {};

  const CoordinatesView coordinates = queries.rotator.angles().coordinates();
  std::vector<Index> order(tokens);
  std::iota(order.begin(), order.end(), 0);
  sort_into_bricks(order, coordinates, queries.mask.reach());
  const Coordinates sorted = coordinates(order, Eigen::all);
  const Neighbourhood in_bricks(queries.mask.reach(), {sorted.data(), tokens, sorted.cols()},
                                {.fresh = sorted.data(), .axes = sorted.cols()}, tokens,
                                std::pmr::new_delete_resource());
  return keys_per_strip(in_bricks, tokens, strip) + kCostOfCopies < as_given ? order : std::vector<Index>();
}

Reordering::Reordering(Runtime& runtime, std::span<const Index> order, const Qkv& in, View out,
                       const AttendOptions& options)
    : runtime_(runtime),
      order_(order),
      callers_out_(out),
      callers_log_sum_exp_(options.log_sum_exp.data(),
                           {std::ssize(options.log_sum_exp) / out.heads(), 1, out.heads()}) {
  const ConstView key_bias(options.key_bias.data(), {std::ssize(options.key_bias), 1, 1});
  const std::pair<ConstView, View*> copies[] = {{in.q, &q_},  {in.k, &k_},
                                                {in.v, &v_},  {key_bias, &key_bias_},
                                                {out, &out_}, {callers_log_sum_exp_, &log_sum_exp_}};
  const auto bytes_of = [](ConstView x) {
    return round_up(x.tokens() * x.heads() * x.channels() * size_of(x.type()), kCacheLine);
  };
  Index bytes = 0;
  for (const auto& [original, copy] : copies) bytes += bytes_of(original);
  std::byte* memory = runtime.reordered.reserve(bytes);
  for (const auto& [original, copy] : copies) {
    *copy = View(memory, original.type(), original.shape(), Strides::head_major(original.shape()));
    memory += bytes_of(original);
  }
  for (const auto& [original, copy] : std::span(copies).first(4)) move_tokens(original, *copy, false);
}

void Reordering::return_results() const {
  move_tokens(out_, callers_out_, true);
  move_tokens(log_sum_exp_, callers_log_sum_exp_, true);
}

void Reordering::move_tokens(ConstView from, View to, bool back) const {
  const Index bytes = from.channels() * size_of(from.type());
  share_tokens(runtime_, from.shape(), [&](Worker&, Span places) {
    for (Index place = places.begin; place < places.end; ++place) {
      for (Index head = 0; head < from.heads(); ++head)
        std::memcpy(to.data(back ? order_[place] : place, head),
                    from.data(back ? place : order_[place], head), bytes);
    }
  });
}

}  // namespace polyrope
