#pragma once

#include "kernels/gemm/args.h"

namespace polyrope::kernels {

/// The product of a few rows with GemmArgs::weights, which it reads once and as they are stored, as decode
/// needs. Its bits are those of the other kernels on the unpacked weights. `fused` is as in GemmKernel.
void quantized_gemv(bool fused, const GemmArgs& args);

}  // namespace polyrope::kernels
