#include "polyrope/angles.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/huge_pages.h"
#include "base/require.h"
#include "kernels/rope.h"

namespace polyrope {
namespace {

template <class Integer>
Coordinates transposed(const Integer* ids, Index axes, Index tokens, std::optional<Index> axis_stride) {
  require(axes > 0 && tokens >= 0 && axis_stride.value_or(0) >= 0,
          "positions have {} axes, {} tokens and the stride {}, but need an axis and nothing negative", axes,
          tokens, axis_stride.value_or(tokens));
  require(ids != nullptr || tokens == 0, "the positions of {} tokens are null", tokens);
  Coordinates coordinates(tokens, axes);
  for (Index token = 0; token < tokens; ++token) {
    for (Index axis = 0; axis < axes; ++axis)
      coordinates(token, axis) = static_cast<double>(ids[axis * axis_stride.value_or(tokens) + token]);
  }
  return coordinates;
}

}  // namespace

Coordinates position_ids(const std::int32_t* ids, Index axes, Index tokens,
                         std::optional<Index> axis_stride) {
  return transposed(ids, axes, tokens, axis_stride);
}

Coordinates position_ids(const std::int64_t* ids, Index axes, Index tokens,
                         std::optional<Index> axis_stride) {
  return transposed(ids, axes, tokens, axis_stride);
}

Angles::Angles(std::shared_ptr<const RotaryTable> table, const Eigen::Ref<const Coordinates>& coordinates,
               const Origin& origin) {
  assign(std::move(table), coordinates, origin);
}

void Angles::assign(std::shared_ptr<const RotaryTable> table,
                    const Eigen::Ref<const Coordinates>& coordinates, const Origin& origin) {
  require(table != nullptr, "angles need a rotary table");
  if (table != table_) table->validate();
  require(coordinates.cols() == table->axes(), "positions have {} columns, but the rotary table has {} axes",
          coordinates.cols(), table->axes());
  require(coordinates.allFinite(), "positions must be finite");
  require(origin.cursors.empty() || std::ssize(origin.cursors) == coordinates.rows(),
          "there are {} cursors for {} tokens", origin.cursors.size(), coordinates.rows());
  require(std::ranges::all_of(origin.cursors, [](double each) { return std::isfinite(each); }),
          "cursors must be finite");
  require(origin.provenance.empty() || origin.provenance.size() == origin.cursors.size(),
          "the origin has the provenance of {} tokens, but {} cursors", origin.provenance.size(),
          origin.cursors.size());

  const Index columns = table->frequencies.cols();
  // Growing comes first, as it alone can fail.
  cursors_.reserve(origin.cursors.size());
  provenance_.reserve(origin.provenance.size());
  coordinates_.reserve(coordinates.size());
  if (const std::size_t values = 2 * coordinates.rows() * columns; values > cos_sin_.capacity()) {
    cos_sin_.reserve(values);
    prefer_huge_pages(cos_sin_.data(), values);
  }
  table_ = std::move(table);
  tokens_ = coordinates.rows();
  fingerprint_ = origin.fingerprint;
  cursors_.assign(origin.cursors.begin(), origin.cursors.end());
  follows_ = origin.follows;
  stretched_ = origin.stretched;
  provenance_.assign(origin.provenance.begin(), origin.provenance.end());
  coordinates_.resize(coordinates.size());
  Eigen::Map<Coordinates>(coordinates_.data(), tokens_, table_->axes()) = coordinates;
  cos_sin_.resize(2 * tokens_ * columns);

  constexpr int kBatch = 128;
  Eigen::Matrix<double, 1, Eigen::Dynamic, Eigen::RowMajor, 1, kBatch> angles;
  for (Index token = 0; token < tokens_; ++token) {
    for_each_piece({0, columns}, kBatch, [&](Span batch) {
      angles = coordinates.row(token).lazyProduct(table_->frequencies.middleCols(batch.begin, batch.size()));
      float* cos = &cos_sin_[2 * token * columns + batch.begin];
      kernels::cos_sin(angles.data(), batch.size(), table_->gain, cos, cos + columns);
    });
  }
}

std::span<const float> Angles::cos_sin(Index token) const {
  const Index size = 2 * table_->frequencies.cols();
  return std::span(cos_sin_).subspan(token * size, size);
}

}  // namespace polyrope
