#pragma once

#include <Eigen/Core>

// Matrices cross the API, and Eigen picks its allocator by the compiler's flags unless told. With different
// ones on the two sides, a program built with -march=native would crash.
static_assert(
    EIGEN_DEFAULT_ALIGN_BYTES == 64,
    "compile with -DEIGEN_MAX_ALIGN_BYTES=64, which linking to polyrope::core in CMake does for you");
