// The `run` functions of the table of kernels. Each brings a product's operands into the form that its inner
// loop reads, and returns false, with c untouched, if it declines them.
#pragma once

#include "kernels/gemm/choice.h"
#include "kernels/gemm/onednn.h"

namespace polyrope::kernels {

/// With at most this many rows of a, a product is memory-bound. It is then fastest to read b as it is stored,
/// with the Highway kernels, which prefetch.
inline constexpr Index kFewRows = 16;
/// From this many rows of a on, it pays to convert b to a faster type first: int8 to f32, or floats to int16.
inline constexpr Index kRowsToRepack = 32;

/// One thread's scratch memory and oneDNN primitives.
struct GemmWorkspace {
  OneDnn onednn;
  /// a and b in another form, and what is needed on the way there.
  Buffer a, b, scratch;
};

bool run_simd_floats(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);
/// Takes GemmArgs::b_rows, whose width is a multiple of kColumnGroup.
bool run_in_place(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);
bool run_onednn_floats(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);
/// Takes the operands of oneDNN's bf16 kernel and rounds where it does, on any CPU. It is there for tests.
bool run_emulated_bf16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);

/// These decline a product without a QuantCache, one that is not finite, and one past its tolerance.
bool run_simd_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);
bool run_onednn_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);
/// Declines a masked product, and values with an attention sink.
bool run_simd_int16(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);
bool run_stored_int8(const GemmKernel& kernel, GemmWorkspace& workspace, const GemmArgs& args);

}  // namespace polyrope::kernels
