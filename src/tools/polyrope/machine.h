// What the machine can do on a context's threads, measured now.
#pragma once

#include "polyrope/context.h"

namespace polyrope::cli {

/// Peak operations a second of the kernel that runs products of this many rows and this precision.
double peak_operations(Context& cpu, Index rows, Type precision);

/// Bytes a second, read from far more memory than the caches hold.
double peak_bandwidth(Context& cpu);

/// Seconds to negate this many bytes of f32 in place.
double seconds_to_negate(Context& cpu, Index bytes);

}  // namespace polyrope::cli
