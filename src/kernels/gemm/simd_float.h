#pragma once

#include "kernels/gemm/args.h"

namespace polyrope::kernels {

/// The product in Highway, in f32. `a` is f32; b is of any type, and is widened in registers as it is read.
void simd_float_gemm(const GemmArgs& args);

}  // namespace polyrope::kernels
