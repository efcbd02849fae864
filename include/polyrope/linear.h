#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "polyrope/activation.h"
#include "polyrope/norm.h"

namespace polyrope {

struct LinearOptions {
  /// One token of one head: a value for each output. Empty: no bias.
  ConstView bias;
  /// How the weights are kept: f32, bf16, int8 or int4. Default: bf16 if they come as bf16, else f32.
  /// The products run in that type too, or in what stands in for it on this CPU; those of int4 in int8.
  /// Without AVX2 or NEON, int4 is kept as int8.
  std::optional<Type> type;
  /// For int8. If false, only the weights are quantized, and the products are in bf16: finer, as fast for one
  /// token, and slower for many.
  bool quantize_inputs = true;
  /// Applied after the bias.
  Activation activation = Activation::kNone;
  /// If set, the weights and the bias have two halves, as in SwiGLU, and there are half as many outputs:
  /// activation(first half) x second half.
  bool gated = false;
};

/// Weights that are read piece by piece as they are packed, so that they need not be in memory whole.
struct WeightSource {
  Index outputs = 0;
  Index inputs = 0;
  Type type = Type::kF32;
  /// Fills `rows`, which has that type, with the weights of some outputs. Several threads call it at once,
  /// and it may be asked for the same outputs twice.
  std::function<void(Span outputs, View rows)> read;
};

class Linear;

/// Steps that run inside a projection, while their operands are in the CPU's caches.
struct Fusion {
  /// Applied to x first.
  std::optional<Norm> norm;
  /// A second projection of the first one's outputs, as in an MLP. They are never stored as a tensor.
  const Linear* then = nullptr;
  /// Adds the result to y, which must be f32, as a residual connection does.
  bool accumulate = false;
};

/// A projection y = activation(x W^T + bias), with W packed once into the layout that the kernels read.
/// Its tensors have one head. It is immutable, and shareable between threads.
class Linear {
 public:
  static constexpr Index kExactBatch = 16;

  Linear() = default;
  /// Copies `weights`, which has one token for each output and one channel for each input.
  Linear(Context& cpu, ConstView weights, const LinearOptions& options = {});
  Linear(Context& cpu, const WeightSource& weights, const LinearOptions& options = {});

  Index inputs() const;
  Index outputs() const;
  std::size_t bytes() const;

  /// `y` may be `x`, but must not overlap it otherwise. Up to kExactBatch tokens each get the bits that they
  /// would get alone.
  void apply(Context& cpu, ConstView x, View y, const Fusion& fusion = {}) const;
  /// Reads back the weights of one output into one token of `row`, so that tied embeddings are stored once.
  /// Not for a gated projection.
  void read_row(Index output, View row) const;

 private:
  struct Packed;
  std::shared_ptr<const Packed> projection_;
};

}  // namespace polyrope
