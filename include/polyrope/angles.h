#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "polyrope/eigen.h"
#include "polyrope/table.h"
#include "polyrope/types.h"

namespace polyrope {

/// One row a token, one column an axis.
using Coordinates = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using CoordinatesView = Eigen::Map<const Coordinates>;

/// What a cache needs to know about the tokens behind some angles.
struct Origin {
  /// Convention::fingerprint(), or 0 for a table that came from no convention.
  std::uint64_t fingerprint = 0;
  /// For each token, where text would go if the sequence ended there. Empty: past the largest coordinate.
  std::span<const double> cursors;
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
  Origin origin() const { return {fingerprint_, cursors_}; }

  /// A token's cosines, one a column of the table, and then its sines. Both include the table's gain.
  std::span<const float> cos_sin(Index token) const;

 private:
  std::shared_ptr<const RotaryTable> table_ = std::make_shared<RotaryTable>();
  Index tokens_ = 0;
  std::uint64_t fingerprint_ = 0;
  std::vector<double> coordinates_;
  std::vector<double> cursors_;
  std::vector<float> cos_sin_;
};

}  // namespace polyrope
