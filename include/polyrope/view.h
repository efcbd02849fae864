#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "polyrope/eigen.h"
#include "polyrope/types.h"

namespace polyrope {

using Bf16 = Eigen::bfloat16;
using F16 = Eigen::half;

/// A matrix that a view can borrow: one row a token, its heads side by side.
template <class Scalar = float>
using TokenMatrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Shape {
  Index tokens = 0;
  Index heads = 0;
  Index channels = 0;

  bool operator==(const Shape&) const = default;
};

/// Distances in elements. The channels of one head are always adjacent.
struct Strides {
  Index token = 0;
  Index head = 0;

  static Strides token_major(Shape shape);
  static Strides head_major(Shape shape);
};

template <class T>
concept Element = std::same_as<const T, const float> || std::same_as<const T, const Bf16> ||
                  std::same_as<const T, const F16>;

template <Element T>
constexpr Type type_of() {
  if (std::same_as<const T, const float>) return Type::kF32;
  return std::same_as<const T, const Bf16> ? Type::kBf16 : Type::kF16;
}

/// A borrowed, strided [token, head, channel] tensor. Use it as View or ConstView.
template <class Void>
class BasicView {
 public:
  BasicView() = default;
  BasicView(Void* data, Type type, Shape shape, Strides strides);
  BasicView(Void* data, Type type, Shape shape) : BasicView(data, type, shape, Strides::token_major(shape)) {}

  template <Element T>
  BasicView(T* data, Shape shape, Strides strides) : BasicView(data, type_of<T>(), shape, strides) {}
  template <Element T>
  BasicView(T* data, Shape shape) : BasicView(data, type_of<T>(), shape) {}

  /// Borrows a TokenMatrix, or a block of one, and cuts each row into `heads` heads.
  template <class Matrix>
    requires(bool(std::remove_cvref_t<Matrix>::IsRowMajor))
  BasicView(Matrix&& matrix, Index heads)
      : BasicView(BasicView(matrix.data(), {matrix.rows(), 1, matrix.cols()}, {matrix.outerStride(), 0})
                      .split(heads)) {
    static_assert(std::remove_cvref_t<Matrix>::InnerStrideAtCompileTime == 1, "channels must be adjacent");
  }

  /// A View converts to a ConstView.
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicView(const BasicView<Other>& other)  // NOLINT(*-explicit-*)
      : data_(other.data()), type_(other.type()), shape_(other.shape()), strides_(other.strides()) {}

  Type type() const { return type_; }
  Shape shape() const { return shape_; }
  Strides strides() const { return strides_; }
  Index tokens() const { return shape_.tokens; }
  Index heads() const { return shape_.heads; }
  Index channels() const { return shape_.channels; }

  /// The first channel of one head of one token.
  Void* data(Index token = 0, Index head = 0) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return static_cast<Byte*>(data_) + (token * strides_.token + head * strides_.head) * size_of(type_);
  }

  BasicView tokens(Span span) const;
  BasicView heads(Span span) const;
  BasicView channels(Span span) const;

 private:
  BasicView split(Index heads) const;

  Void* data_ = nullptr;
  Type type_ = Type::kF32;
  Shape shape_;
  Strides strides_;
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

/// Copies between tensors of one shape and any strides, rounding to nearest where `to` is narrower.
void copy(ConstView from, View to);

}  // namespace polyrope
