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

/// Room for one block of inputs of some tokens, in any format.
struct PackedInputs {
  float* memory;
  Index tokens;

  static Index floats_for(Index tokens) {
    return round_up(tokens, kernels::kOneDnnPadding.rows) * WeightGrid::kBlockInputs;
  }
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

  /// Brings a block of inputs into the form that multiply() reads, once for all bands.
  virtual void pack_inputs(Worker& worker, kernels::ConstRows x, Index block, PackedInputs to) const = 0;
  /// The first block's product is written to `sums`, and a later one's is added to them.
  virtual void multiply(Worker& worker, PackedInputs x, Index band, Index block,
                        kernels::Rows sums) const = 0;
};

/// Panels of this type, multiplied in f32 or, unless they are f32, in what the CPU has for bf16.
std::unique_ptr<WeightFormat> panel_weights(const WeightGrid& grid, Type type);

/// Weights and inputs both as bytes. It reads a sample of the weights. Null if the CPU has no kernel for
/// bytes.
std::unique_ptr<WeightFormat> int8_weights(Runtime& runtime, const WeightSource& weights);

/// The weights of some outputs, in the worker's scratch.
inline kernels::ConstRows read_outputs(Worker& worker, const WeightSource& weights, Span outputs) {
  const View rows(worker.rows.reserve(outputs.size() * weights.inputs * size_of(weights.type)), weights.type,
                  {outputs.size(), 1, weights.inputs});
  weights.read(outputs, rows);
  return {rows.data(), weights.type, outputs.size(), weights.inputs};
}

}  // namespace polyrope
