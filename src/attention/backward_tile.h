// One tile of the backward pass, as in FlashAttention. With w the attention weights, recomputed block by
// block:
//
//     w_grad = out_grad v^T      score_grad = w (w_grad - out . out_grad)
//     q_grad = score_grad k      k_grad^T += q^T score_grad      v_grad^T += out_grad^T w
//
// The keys' and values' gradients are kept transposed. A tile then transposes only q and out_grad, once, and
// never a block's w or score_grad.
#pragma once

#include "attention/tile.h"
#include "polyrope/backward.h"

namespace polyrope {

/// A block of keys and values in each form that the backward pass multiplies by, and its gradients so far.
struct BackwardBlock {
  /// Its values are not used.
  KeyBlock scoring;
  /// The forward pass's two forms with the roles swapped: values have a column for each token, and keys a
  /// row.
  KeyBlock swapped;
  /// Those two as integers, if the tiles share them so.
  std::optional<QuantizedBlock> quantized_scoring;
  std::optional<QuantizedBlock> quantized_swapped;
  /// f32, with a row for each channel, and spare rows up to any kernel's padding.
  kernels::Rows key_grad;
  kernels::Rows value_grad;
};

/// Writes the gradient of the tile's queries, and adds to those of the blocks. The tile's own blocks are not
/// read.
void backward_tile(Worker& worker, const Tile& tile, std::span<BackwardBlock> blocks,
                   const Attended& attended, View q_grad);

}  // namespace polyrope
