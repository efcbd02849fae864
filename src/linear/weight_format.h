#pragma once

#include <memory>

#include "polyrope/linear.h"
#include "runtime/runtime.h"

namespace polyrope {

/// How W^T is cut into blocks. A band is the blocks of some outputs, which lie together in the order that
/// they are read.
struct WeightGrid {
  // One product's three operands stay in the second-level cache together.
  static constexpr Index kTileTokens = 192;
  static constexpr Index kBlockInputs = 256;
  static constexpr Index kBlockOutputs = 128;

  Index inputs = 0;
  Index outputs = 0;

  Index bands() const { return divide_up(outputs, kBlockOutputs); }
  Index blocks_per_band() const { return divide_up(inputs, kBlockInputs); }
  Span outputs_of(Index band) const { return piece({0, outputs}, kBlockOutputs, band); }
  Span inputs_of(Index block) const { return piece({0, inputs}, kBlockInputs, block); }
  Index index_of(Index band, Index block) const { return band * blocks_per_band() + block; }
};

/// Room for one block of inputs of some tokens, in the form that a WeightFormat multiplies.
struct PackedInputs {
  float* memory;
  Index tokens;
};

/// One way to store a projection's weights, and to multiply by them. Several threads call it at once.
class WeightFormat {
 public:
  virtual ~WeightFormat() = default;

  virtual Index bytes() const = 0;
  /// Gives it that much zeroed memory, before anything is packed.
  virtual void place(std::byte* memory) = 0;
  /// `weights` has a row for each of the band's outputs, and the block's inputs alone.
  virtual void pack_weights(Worker& worker, kernels::ConstRows weights, Index band, Index block) = 0;
  /// Reads the weights of a band's `output`th output back into an f32 row with room for a whole block.
  virtual void read_weights(Index band, Index block, Index output, float* to) const = 0;

  /// The size of the PackedInputs for that many tokens, a multiple of kOneDnnPadding's rows.
  virtual Index input_floats(Index tokens) const = 0;
  /// Brings a block of f32 inputs of the tokens from `first` on, which is a multiple of kColumnGroup, into
  /// the form that multiply() reads.
  virtual void pack_inputs(Worker& worker, kernels::ConstRows x, Index block, PackedInputs to,
                           Index first) const = 0;
  /// The first block's product is written to `sums`, and a later one's is added to them.
  virtual void multiply(Worker& worker, PackedInputs x, Index band, Index block,
                        kernels::Rows sums) const = 0;
};

/// Panels of this type, multiplied in f32 or, unless they are f32, in what the CPU has for bf16.
std::unique_ptr<WeightFormat> panel_weights(const WeightGrid& grid, Type type);

/// Weights in int8 or int4, and inputs in int8. It reads the weights once itself. Null if the CPU has no
/// kernel for bytes.
std::unique_ptr<WeightFormat> integer_weights(Runtime& runtime, const WeightSource& weights, Type type);

/// Scratch for the weights of that many outputs, as the source gives them.
inline View room_for_weights(Worker& worker, const WeightSource& weights, Index outputs) {
  return {worker.rows.reserve(outputs * weights.inputs * size_of(weights.type)),
          weights.type,
          {outputs, 1, weights.inputs}};
}

}  // namespace polyrope
