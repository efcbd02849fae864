#include "support/tensor.h"

namespace polyrope::testing {

Tensor::Tensor(Shape shape, Type type)
    : shape_(shape),
      type_(type),
      bytes_(shape.tokens * shape.heads * shape.channels * size_of(type), std::byte{0xFF}) {}

Tensor::Tensor(const reference::Matrix& values, Index heads, Type type)
    : Tensor({values.rows(), heads, values.cols() / heads}, type) {
  const TokenMatrix<float> floats = values.cast<float>();
  if (type == Type::kF32) as<float>() = floats;
  if (type == Type::kBf16) as<Bf16>() = floats.cast<Bf16>();
  if (type == Type::kF16) as<F16>() = floats.cast<F16>();
}

Tensor Tensor::random(std::mt19937& random, Shape shape, Type type, double deviation) {
  std::normal_distribution<double> normal(0, deviation);
  const auto draw = [&] { return normal(random); };
  return {reference::Matrix::NullaryExpr(shape.tokens, shape.heads * shape.channels, draw), shape.heads,
          type};
}

reference::Matrix Tensor::values() const {
  if (type_ == Type::kF32) return as<float>().cast<double>();
  if (type_ == Type::kBf16) return as<Bf16>().cast<float>().cast<double>();
  return as<F16>().cast<float>().cast<double>();
}

}  // namespace polyrope::testing
