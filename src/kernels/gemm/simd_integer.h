#pragma once

#include "kernels/gemm/args.h"

namespace polyrope::kernels {

/// What dequantizes the integer sums of a product.
struct SumScales {
  const QuantizedA* a = nullptr;
  /// As in QuantizedB. Null: all ones, and all zeros.
  const float* column_scales = nullptr;
  const std::int32_t* compensations = nullptr;
  /// From one chunk's compensations to the next chunk's.
  Index compensations_stride = 0;
};

/// The product in Highway, with `fused` as in GemmKernel. Its a and b are words of integers, and its
/// depths count words; but QuantScheme::kStoredInt8 takes b as it is stored.
void simd_integer_gemm(QuantScheme scheme, bool fused, const GemmArgs& args, const SumScales& scales);

/// Dequantizes oneDNN's int32 sums for b's columns from `first` on into c, or adds them to it.
void dequantize_sums(ConstRows sums, const SumScales& scales, Index first, Rows c, bool accumulate);

}  // namespace polyrope::kernels
