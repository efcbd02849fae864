// A randomized Hadamard transform of each 64 channels, as in QuaRot. It is orthogonal, so applying it to both
// the inputs and the weights leaves their product unchanged. It spreads an outlier channel over all 64, where
// it costs the others far fewer bits.
#pragma once

#include "kernels/rows.h"

namespace polyrope::kernels {

inline constexpr Index kHadamardWidth = 64;

/// Both work in place, on f32 rows whose width is a multiple of kHadamardWidth. Each channel is multiplied by
/// its factor before the transform, or after the inverse.
void hadamard(Rows rows, const float* factors);
void inverse_hadamard(Rows rows, const float* factors);

}  // namespace polyrope::kernels
