#pragma once

#include <string_view>

#include "kernels/onednn.h"
#include "kernels/product.h"
#include "support/buffer.h"

namespace polyrope::kernels {

/// How the products of one tile run.
struct Method {
  static constexpr Index kLargestGranule = 64;

  bool on_onednn = false;
  /// What the left-hand side must be made of.
  Type type = Type::kF32;
  /// Rows that its buffers need. oneDNN is given a few fixed shapes, so that nothing is compiled per length.
  Index rows = 0;
  /// A part of a block begins and ends on a multiple of this.
  Index granule = kColumnGroup;

  /// oneDNN where it has a kernel for packed panels and the rows pay for a call; else Highway, in f32.
  static Method choose(Index rows, Type precision);
};

/// The type that products of this precision and depth really use on this CPU.
Type native_precision(Type precision, Index depth);

/// Runs one thread's products.
class Multiplier {
 public:
  void multiply(const Method& method, Product product);

  /// oneDNN's name for what last ran there, if anything has since forget().
  std::string_view onednn_implementation() const { return implementation_; }
  void forget() { implementation_ = {}; }
  Index scratch_bytes() const { return staged_.bytes(); }

 private:
  void stage(Type type, Product& product);

  OneDnn onednn_;
  Buffer staged_;
  std::string_view implementation_;
};

}  // namespace polyrope::kernels
