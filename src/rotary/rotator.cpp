#include "rotary/rotator.h"

#include "base/require.h"

namespace polyrope {
namespace {

bool continues(const kernels::PairRun& run, ChannelPair pair) {
  const Index step = run.count * (run.adjacent ? 2 : 1);
  return pair.first == run.first + step && pair.second == run.second + step;
}

}  // namespace

Rotator::Rotator(const Angles& angles, std::pmr::memory_resource* memory)
    : angles_(&angles), pair_runs_(memory) {
  const std::vector<ChannelPair>& pairs = angles.table().pairs;
  for (Index index = 0; index < std::ssize(pairs); ++index) {
    const ChannelPair pair = pairs[index];
    if (!pair_runs_.empty() && continues(pair_runs_.back(), pair)) {
      ++pair_runs_.back().count;
    } else {
      pair_runs_.push_back({.pair = index,
                            .first = pair.first,
                            .second = pair.second,
                            .adjacent = pair.second == pair.first + 1});
    }
  }
}

kernels::RotationArgs Rotator::forward(Index token, Index head, Index heads) const {
  const RotaryTable& table = angles_->table();
  const Index columns = table.frequencies.cols();
  const float* cos = angles_->cos_sin(token).data() + first_table_column(table, head, heads);
  return {.pair_runs = pair_runs_, .cos = cos, .sin = cos + columns, .stride = 2 * columns};
}

kernels::RotationArgs Rotator::backward(Index token, Index head, Index heads, double gain) const {
  kernels::RotationArgs rotation = forward(token, head, heads);
  rotation.stride = 0;
  rotation.cos_factor = static_cast<float>(gain / angles_->table().gain);
  rotation.sin_factor = -rotation.cos_factor;
  return rotation;
}

void require_angles_for(const Angles& angles, ConstView x, std::string_view name) {
  const RotaryTable& table = angles.table();
  require(angles.tokens() == x.tokens(), "{} has {} tokens, but the angles cover {} positions", name,
          x.tokens(), angles.tokens());
  require(table.head_dim == x.channels(), "{} has {} channels a head, but the rotary table is for {}", name,
          x.channels(), table.head_dim);
  require(x.heads() % table.heads() == 0, "{} has {} heads, but needs a multiple of the rotary table's {}",
          name, x.heads(), table.heads());
}

}  // namespace polyrope
