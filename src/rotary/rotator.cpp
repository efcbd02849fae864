#include "rotary/rotator.h"

#include "base/require.h"

namespace polyrope {
namespace {

bool continues(const kernels::Strand& strand, ChannelPair pair) {
  const Index step = strand.count * (strand.adjacent ? 2 : 1);
  return pair.first == strand.first + step && pair.second == strand.second + step;
}

}  // namespace

Rotator::Rotator(const Angles& angles, std::pmr::memory_resource* memory)
    : angles_(&angles), strands_(memory) {
  const std::vector<ChannelPair>& pairs = angles.table().pairs;
  for (Index index = 0; index < std::ssize(pairs); ++index) {
    const ChannelPair pair = pairs[index];
    if (!strands_.empty() && continues(strands_.back(), pair)) {
      ++strands_.back().count;
    } else {
      strands_.push_back({.pair = index,
                          .first = pair.first,
                          .second = pair.second,
                          .adjacent = pair.second == pair.first + 1});
    }
  }
}

kernels::Turn Rotator::forward(Index token, Index head, Index heads) const {
  const RotaryTable& table = angles_->table();
  const Index columns = table.frequencies.cols();
  const float* cos = angles_->cos_sin(token).data() + head * table.heads() / heads * std::ssize(table.pairs);
  return {.strands = strands_, .cos = cos, .sin = cos + columns, .stride = 2 * columns};
}

kernels::Turn Rotator::backward(Index token, Index head, Index heads, double gain) const {
  kernels::Turn turn = forward(token, head, heads);
  turn.stride = 0;
  turn.cos_factor = static_cast<float>(gain / angles_->table().gain);
  turn.sin_factor = -turn.cos_factor;
  return turn;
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
