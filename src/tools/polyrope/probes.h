// Loops that do one thing only, to measure what the machine can do.
#pragma once

#include <span>

#include "polyrope/types.h"

namespace polyrope::cli {

/// Runs `steps` rounds of f32 multiply-adds that touch no memory, and returns their count of operations.
double spin_multiply_adds(Index steps);

/// Reads every value once, prefetching. The size is a multiple of 128.
float sum_memory(std::span<const float> values);

/// Keeps the whole process, Highway and oneDNN alike, to AVX2 or less. It must come before any kernel runs.
void cap_to_avx2();

}  // namespace polyrope::cli
