#pragma once

#include <string_view>

#include "kernels/onednn.h"
#include "kernels/product.h"
#include "support/buffer.h"

namespace polyrope::kernels {

/// How the products of one tile run.
struct Method {
  static constexpr Index kLargestGranule = 64;

  enum Engine { kLanes, kFixedPoint, kOneDnn };

  Engine engine = kLanes;
  /// What the left-hand side must be made of.
  Type type = Type::kF32;
  Index rows = 0;
  /// oneDNN is given a few fixed shapes, so that nothing is compiled per length. Spare rows are ignored.
  Index padded_rows = rows;
  /// A part of a block begins and ends on a multiple of this.
  Index granule = kColumnGroup;

  /// This method, but with no row of b affecting how finely another is multiplied.
  Method row_by_row() const { return engine == kFixedPoint ? Method{.rows = rows} : *this; }
  /// Dense scratch for one side or the result of a product.
  Rows matrix(Buffer& buffer, Type of, Index width) const {
    return {buffer.reserve(padded_rows * width * size_of(of)), of, rows, width};
  }
  /// A dense f32 matrix as a left-hand side: itself, or a narrower copy.
  Rows operand(Rows floats, Buffer& narrow) const;
};

/// The type to pack for products of this precision and depth: bf16 only if this CPU multiplies it.
Type packed_type(Type precision, Index depth);

/// Runs one thread's products.
class Multiplier {
 public:
  /// With `always_onednn`, even where oneDNN has no kernel for packed panels.
  explicit Multiplier(bool always_onednn) : uses_onednn_(always_onednn || has_packed_matmul(Type::kF32)) {}

  bool uses_onednn() const { return uses_onednn_; }
  /// The fastest that is at least as precise as asked, for left-hand sides of `rows` by `depth`.
  Method method_for(Index rows, Index depth, Type precision) const;
  void multiply(const Method& method, Product product);

  /// What last ran since forget(), unless it was multiply_in_lanes().
  std::string_view implementation() const { return implementation_; }
  void forget() { implementation_ = {}; }
  Index scratch_bytes() const { return staged_.bytes(); }

 private:
  void stage(Type type, Product& product);

  bool uses_onednn_;
  OneDnn onednn_;
  Buffer staged_;
  std::string_view implementation_;
};

}  // namespace polyrope::kernels
