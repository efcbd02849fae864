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
  explicit Tensor(Shape shape, Type type = Type::kF32)
      : shape_(shape),
        type_(type),
        bytes_(shape.tokens * shape.heads * shape.channels * size_of(type), std::byte{0xFF}) {}

  Tensor(const reference::Matrix& values, Index heads, Type type = Type::kF32)
      : Tensor({values.rows(), heads, values.cols() / heads}, type) {
    const TokenMatrix<float> floats = values.cast<float>();
    if (type == Type::kF32) as<float>() = floats;
    if (type == Type::kBf16) as<Bf16>() = floats.cast<Bf16>();
    if (type == Type::kF16) as<F16>() = floats.cast<F16>();
  }

  static Tensor random(std::mt19937& random, Shape shape, Type type = Type::kF32, double deviation = 1) {
    std::normal_distribution<double> normal(0, deviation);
    const auto draw = [&] { return normal(random); };
    return {reference::Matrix::NullaryExpr(shape.tokens, shape.heads * shape.channels, draw), shape.heads,
            type};
  }

  View view() const { return {bytes_.data(), type_, shape_}; }
  operator View() const { return view(); }       // NOLINT(*-explicit-*)
  operator ConstView() const { return view(); }  // NOLINT(*-explicit-*)

  reference::Matrix values() const {
    if (type_ == Type::kF32) return as<float>().cast<double>();
    if (type_ == Type::kBf16) return as<Bf16>().cast<float>().cast<double>();
    return as<F16>().cast<float>().cast<double>();
  }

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
