// Loops that do one thing only, to measure what the machine can do.
#pragma once

#include <span>

#include "polyrope/types.h"

namespace polyrope::kernels {

/// Runs `steps` rounds of f32 multiply-adds that touch no memory, and returns their count of operations.
double spin_multiply_adds(Index steps);

/// Reads every value once, prefetching. The size is a multiple of 64.
float sum_memory(std::span<const float> values);

}  // namespace polyrope::kernels
