#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/eigen.h"
#include "polyrope/table.h"
#include "polyrope/types.h"

namespace polyrope {

/// One row for each token and one column for each axis: transformers' position_ids, transposed.
using Coordinates = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using CoordinatesView = Eigen::Map<const Coordinates>;

/// Coordinates from positions as engines hold them, [axes, tokens]. The rows are `axis_stride` elements
/// apart, or else follow each other.
Coordinates position_ids(const std::int32_t* ids, Index axes, Index tokens,
                         std::optional<Index> axis_stride = {});
Coordinates position_ids(const std::int64_t* ids, Index axes, Index tokens,
                         std::optional<Index> axis_stride = {});

struct PlacedSegment;

/// How a token got its coordinates, so that an edit can place it again. A Sequence fills this in.
struct Provenance {
  enum PlacedBy : std::uint8_t {
    kConvention,  ///< the convention, after the token before
    kCursor,      ///< the convention, at a cursor that the caller had moved
    kCaller,      ///< the caller, who gave the coordinates
  };

  /// The image, video or boxes that the token is part of, and its index there. Null: the token stands alone.
  std::shared_ptr<const PlacedSegment> segment;
  Index index = 0;
  /// The cursor just before that segment, or before a token that stands alone.
  double start = 0;
  PlacedBy placed_by = kConvention;
};

/// What a cache needs to know about the tokens behind some angles.
struct Origin {
  /// Convention::fingerprint(), or 0 for a table that came from no convention.
  std::uint64_t fingerprint = 0;
  /// For each token, where text would go if the sequence ended there. Empty: past the largest coordinate.
  std::span<const double> cursors;
  /// The cursor that the first token follows, by which an edited cache knows a stale Sequence. Unset: the
  /// caller chose where the tokens go.
  std::optional<double> follows;
  /// One for each token, beside `cursors`. Empty: the caller gave the coordinates.
  std::span<const Provenance> provenance;
  /// Whether the tokens' own length has changed the frequencies, so that earlier tokens had others.
  bool stretched = false;
};

/// The cosines and sines of a run of tokens, formed in double and rounded once. Make them once a forward
/// pass, with Sequence::angles() or Convention::angles(), and share them between layers and threads.
class Angles {
 public:
  Angles() = default;
  Angles(std::shared_ptr<const RotaryTable> table, const Eigen::Ref<const Coordinates>& coordinates,
         const Origin& origin = {});

  /// As the constructor, but reuses this object's memory, so that a decode loop allocates nothing.
  void assign(std::shared_ptr<const RotaryTable> table, const Eigen::Ref<const Coordinates>& coordinates,
              const Origin& origin = {});

  Index tokens() const { return tokens_; }
  const RotaryTable& table() const { return *table_; }
  CoordinatesView coordinates() const { return {coordinates_.data(), tokens_, table_->axes()}; }
  Origin origin() const { return {fingerprint_, cursors_, follows_, provenance_, stretched_}; }

  /// A token's cosines, one for each column of the table, and then its sines. Both include the table's gain.
  std::span<const float> cos_sin(Index token) const;

 private:
  std::shared_ptr<const RotaryTable> table_ = std::make_shared<RotaryTable>();
  Index tokens_ = 0;
  std::uint64_t fingerprint_ = 0;
  std::vector<double> coordinates_;
  std::vector<double> cursors_;
  std::optional<double> follows_;
  std::vector<Provenance> provenance_;
  bool stretched_ = false;
  std::vector<float> cos_sin_;
};

}  // namespace polyrope
