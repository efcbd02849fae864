#pragma once

#include <cstring>
#include <random>
#include <vector>

#include "polyrope/view.h"
#include "reference/attention.h"

namespace polyrope::testing {

/// What each precision promises against the oracle, on normal random input.
inline double tolerance(Type type) {
  if (type == Type::kInt4) return 0.1;
  if (type == Type::kInt8) return 2.5e-2;
  return type == Type::kF32 ? 1e-5 : 1e-2;
}

/// A dense tensor that owns its memory. It converts with Eigen, not with the library.
class Tensor {
 public:
  /// Every element is NaN, so that an output left unwritten shows.
  explicit Tensor(Shape shape, Type type = Type::kF32);

  Tensor(const reference::Matrix& values, Index heads, Type type = Type::kF32);

  static Tensor random(std::mt19937& random, Shape shape, Type type = Type::kF32, double deviation = 1);

  View view() const { return {bytes_.data(), type_, shape_}; }
  operator View() const { return view(); }       // NOLINT(*-explicit-*)
  operator ConstView() const { return view(); }  // NOLINT(*-explicit-*)

  reference::Matrix values() const;

  /// Bit for bit.
  bool operator==(const Tensor&) const = default;

 private:
  template <class T>
  Eigen::Map<TokenMatrix<T>> as() const {
    return {reinterpret_cast<T*>(bytes_.data()), shape_.tokens, shape_.heads * shape_.channels};
  }

  Shape shape_;
  Type type_;
  mutable std::vector<std::byte> bytes_;
};

}  // namespace polyrope::testing
