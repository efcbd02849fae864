#pragma once

#include "base/buffer.h"
#include "kernels/gemm/gemm.h"

namespace polyrope {

/// One thread's scratch memory, which it keeps between calls.
struct alignas(kCacheLine) Worker {
  explicit Worker(bool always_onednn) : gemm(always_onednn) {}

  kernels::Gemm gemm;
  /// One tile's queries and attention weights, in f32 and as the kernel takes them, and their two products.
  Buffer rows, narrow_rows, scores, narrow_weights, weighted;
  /// A few numbers for each row of a tile, and the keys that each of its tokens sees.
  Buffer softmax, score_scaling, visibility;
  /// For the keys' bias, ALiBi and relative positions.
  Buffer key_bias, positions, relative_rows, narrow_relative_rows, relative_scores, narrow_relative_scores;
  /// Keys or values on their way into or out of panels, and blocks that no other thread reads.
  Buffer unpacked, packed, quantized;
  /// For the backward pass: gradients at a tile's results and scores, its transposed operands, and the keys'
  /// gradients.
  Buffer out_grad, narrow_out_grad, score_grad, transposed, narrow_transposed, key_grad;

  Index scratch_bytes() const {
    Index bytes = gemm.scratch_bytes();
    for (const Buffer* buffer : {&rows,
                                 &narrow_rows,
                                 &scores,
                                 &narrow_weights,
                                 &weighted,
                                 &softmax,
                                 &score_scaling,
                                 &visibility,
                                 &key_bias,
                                 &positions,
                                 &relative_rows,
                                 &narrow_relative_rows,
                                 &relative_scores,
                                 &narrow_relative_scores,
                                 &unpacked,
                                 &packed,
                                 &quantized,
                                 &out_grad,
                                 &narrow_out_grad,
                                 &score_grad,
                                 &transposed,
                                 &narrow_transposed,
                                 &key_grad}) {
      bytes += buffer->bytes();
    }
    return bytes;
  }
};

}  // namespace polyrope
