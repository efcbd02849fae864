#pragma once

#include "kernels/product.h"
#include "support/buffer.h"

namespace polyrope::kernels {

/// Whether this CPU multiplies 16-bit integers faster than f32, and has nothing better: AVX2 does.
bool fixed_point_pays();

/// The product in 16-bit integers, which stand in for bf16 on such a CPU. Each row of a, which is f32, and
/// each column of b is scaled to a length of 2^15, so that no sum overflows. An element is then off by at
/// most 2^-16 of that length: for 256 elements of like size, a tenth of what bf16 would lose.
void multiply_in_fixed_point(const Product& product, Buffer& scratch);

}  // namespace polyrope::kernels
