#include "polyrope/absolute.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/bounds.h"

namespace polyrope {
namespace {

// A token reads up to 2^axes entries.
constexpr int kMaxLearnedAxes = 8;

struct Tap {
  Index entry = 0;
  double weight = 1;
};

void validate_learned(const LearnedOptions& options, Index entries, Index axes) {
  require(std::ssize(options.extents) == axes, "positions have {} columns, but the learned table has {} axes",
          axes, options.extents.size());
  require_within("the number of a learned table's axes", axes, 1, kMaxLearnedAxes);
  require(options.interpolate_to.empty() || std::ssize(options.interpolate_to) == axes,
          "interpolate_to has {} lengths, but needs one for each of the {} axes",
          options.interpolate_to.size(), axes);
  double product = 1;
  for (const Index extent : options.extents) {
    require_positive("an extent of the learned table", extent);
    product *= extent;
  }
  require(product == entries, "the extents make {} entries, but the learned table has {} rows", product,
          entries);
  for (const Index length : options.interpolate_to) require_positive("a length in interpolate_to", length);
}

// Where a position falls among the table's entries along one axis.
double place_in_table(const LearnedOptions& options, Index axis, double position) {
  const Index last = options.extents[axis] - 1;
  if (options.interpolate_to.empty()) {
    require(position >= 0 && position <= last && position == std::floor(position),
            "position {} is not among the learned table's 0 to {}: ask for interpolation with interpolate_to",
            position, last);
    return position;
  }
  const Index end = options.interpolate_to[axis] - 1;
  require_within("an interpolated position", position, 0, end);
  if (!options.align_corners)
    return std::clamp<double>((position + 0.5) * (last + 1) / (end + 1) - 0.5, 0, last);
  return end == 0 ? 0 : std::min<double>(position * last / end, last);
}

}  // namespace

TokenMatrix<> sinusoidal_embeddings(const Rotary& layout, const Eigen::Ref<const Coordinates>& coordinates) {
  const Angles angles(std::make_shared<RotaryTable>(layout.table()), coordinates);
  require(angles.table().heads() == 1, "sinusoidal embeddings take one table, not one for each of {} heads",
          angles.table().heads());
  const std::vector<ChannelPair>& pairs = angles.table().pairs;
  TokenMatrix<> embeddings = TokenMatrix<>::Zero(angles.tokens(), layout.head_dim);
  for (Index token = 0; token < angles.tokens(); ++token) {
    const std::span cos_sin = angles.cos_sin(token);
    for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
      embeddings(token, pairs[pair].first) = cos_sin[pairs.size() + pair];
      embeddings(token, pairs[pair].second) = cos_sin[pair];
    }
  }
  return embeddings;
}

TokenMatrix<> learned_embeddings(const Eigen::Ref<const TokenMatrix<>>& table,
                                 const Eigen::Ref<const Coordinates>& coordinates,
                                 const LearnedOptions& options) {
  LearnedOptions shape = options;
  if (shape.extents.empty()) shape.extents = {table.rows()};
  validate_learned(shape, table.rows(), coordinates.cols());

  TokenMatrix<> embeddings = TokenMatrix<>::Zero(coordinates.rows(), table.cols());
  std::vector<Tap> taps;
  for (Index token = 0; token < coordinates.rows(); ++token) {
    taps.assign(1, {});
    for (Index axis = 0; axis < coordinates.cols(); ++axis) {
      const double place = place_in_table(shape, axis, coordinates(token, axis));
      const double beyond = place - std::floor(place);
      for (std::size_t i = 0, count = taps.size(); i < count; ++i) {
        const Tap tap{taps[i].entry * shape.extents[axis] + static_cast<Index>(place), taps[i].weight};
        taps[i] = {tap.entry, tap.weight * (1 - beyond)};
        if (beyond > 0) taps.push_back({tap.entry + 1, tap.weight * beyond});
      }
    }
    for (const Tap& tap : taps)
      embeddings.row(token) += static_cast<float>(tap.weight) * table.row(tap.entry);
  }
  return embeddings;
}

}  // namespace polyrope
