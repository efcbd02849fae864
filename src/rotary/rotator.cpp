#include "rotary/rotator.h"

#include "base/require.h"

namespace polyrope {
namespace {

bool continues(const kernels::PairRun& run, ChannelPair pair) {
  const Index step = run.count * (run.adjacent ? 2 : 1);
  return pair.first == run.first + step && pair.second == run.second + step;
}

}  // namespace

Rotator::Rotator(const Angles& angles, std::pmr::memory_resource* memory, const std::optional<Norm>& norm)
    : angles_(&angles), pair_runs_(memory) {
  if (norm) {
    norm->require_width(angles.table().head_dim);
    norm_ = {norm->weight, norm->bias, norm->epsilon};
  }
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
  const kernels::NormArgs* norm = norm_ ? &*norm_ : nullptr;
  if (pair_runs_.empty()) return {.norm = norm};
  const RotaryTable& table = angles_->table();
  const Index columns = table.frequencies.cols();
  const float* cos = angles_->cos_sin(token).data() + first_table_column(table, head, heads);
  return {.pair_runs = pair_runs_, .cos = cos, .sin = cos + columns, .stride = 2 * columns, .norm = norm};
}

kernels::RotationArgs Rotator::backward(Index token, Index head, Index heads, double gain) const {
  kernels::RotationArgs rotation = of_token(token, head, heads);
  rotation.cos_factor = static_cast<float>(gain / angles_->table().gain);
  rotation.sin_factor = -rotation.cos_factor;
  return rotation;
}

Angles no_rotation(Index head_dim, Index tokens) {
  return {std::make_shared<RotaryTable>(
              RotaryTable{.head_dim = static_cast<int>(head_dim), .frequencies = Eigen::MatrixXd(1, 0)}),
          Coordinates::Zero(tokens, 1)};
}

void require_latent_unchanged(const RotaryTable& table, Index channels, bool normalized) {
  for (const ChannelPair pair : table.pairs) {
    require(std::min(pair.first, pair.second) >= channels,
            "channel {} is rotated, but the first {} are the latent, which is also the value",
            std::min(pair.first, pair.second), channels);
  }
  require(!normalized, "key_norm would change the latent, which is also the value: normalize it beforehand");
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
