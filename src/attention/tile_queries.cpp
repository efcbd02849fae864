#include "attention/tile_queries.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "kernels/centre.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

double query_gain_at(const QueryGain& gain, double position) {
  if (gain.beta == 0) return 1;
  return 1 + gain.beta * std::log1p(std::floor(std::max(position + gain.offset, 0.0) / gain.period));
}

/// Clears the mantissa. Multiplying by the result is exact.
float sign_and_power_of_two(float x) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & 0xFF800000U);
}

}  // namespace

TileQueries::TileQueries(Worker& worker, const Tile& tile, const kernels::GemmPlan& plan,
                         const ScoreModifiers& modifiers)
    : worker_(worker), tile_(tile), plan_(plan), modifiers_(modifiers) {
  const Queries& queries = *tile.queries;
  const Index room = tile.rows() + kernels::kColumnGroup;
  folded_ = worker.score_scaling.reserve<float>(3 * room);
  offsets_ = folded_ + room;
  float* deferred = plan.kernel->operand_type == Type::kBf16 ? offsets_ + room : nullptr;
  scaling_.scales = deferred;

  const QueryGain& gain = queries.rotator.angles().table().query_gain;
  for (Index token = 0; token < tile.tokens.size(); ++token) {
    const double position = *queries.coordinates_of_query(tile.tokens.begin + token);
    const auto factor =
        static_cast<float>(queries.scale * query_gain_at(gain, position) * std::numbers::log2e);
    folded_[token] = deferred ? sign_and_power_of_two(factor) : factor;
    if (!deferred) continue;
    std::fill_n(deferred + token * queries.group_size, queries.group_size,
                folded_[token] == 0 ? 1 : factor / folded_[token]);
  }
}

void TileQueries::meet(const KeyBlock& block) {
  if (shift_ != block.shift) load(block.shift);
  scaling_.offsets = block.centre && !block.rerotation ? offsets_ : nullptr;
  if (scaling_.offsets) kernels::dot_rows(floats_, block.centre, {scaling_.scales}, offsets_);
}

void TileQueries::load(Index shift) {
  const Queries& queries = *tile_.queries;
  floats_ = plan_.matrix(worker_.rows, Type::kF32, queries.q.channels());
  const Span heads = queries.group_of(tile_.key_head);
  const kernels::RotationArgs rotation =
      queries.rotator.forward(queries.first_angle + tile_.tokens.begin, tile_.key_head, queries.key_heads);
  const bool rotate_later = std::ranges::any_of(modifiers_, &ScoreModifier::needs_queries);
  for (Index member = 0; member < heads.size(); ++member) {
    kernels::copy_rotated(rows_of_head(queries.q, heads.begin + member).rows(tile_.tokens),
                          floats_.every(heads.size(), member),
                          rotate_later ? kernels::RotationArgs{.norm = rotation.norm} : rotation, {folded_});
  }
  if (rotate_later) {
    for (ScoreModifier* modifier : modifiers_) modifier->prepare_queries(floats_, folded_, scaling_.scales);
    for (Index member = 0; member < heads.size(); ++member) {
      kernels::rotate(floats_.every(heads.size(), member), rotation);
    }
  }
  if (shift != KeyBlock::kUnshifted) {
    kernels::rotate(floats_, queries.shifts->backward(shift, tile_.key_head, queries.key_heads, 1));
  }
  operand_ = plan_.operand(floats_, worker_.narrow_rows);
  quantized_ = plan_.quantized(floats_, worker_.narrow_rows);
  shift_ = shift;
}

}  // namespace polyrope
