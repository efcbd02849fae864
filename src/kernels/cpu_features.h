#pragma once

namespace polyrope::kernels {

/// What decides which kernels can run, and which is fastest. It is plain data, so a test can make one up.
struct CpuFeatures {
  /// AVX2 or newer, which the integer kernels need on x86.
  bool avx2 = false;
  /// With AVX-512, oneDNN has kernels that read packed panels in place.
  bool avx512 = false;
  /// VNNI multiplies and adds integers in one instruction. Without AVX-512, this is AVX-VNNI.
  bool vnni = false;
  /// AVX-512 bf16 dot products.
  bool bf16 = false;
  bool amx = false;
  /// The vectors of 64-bit Arm.
  bool neon = false;
  /// Arm's dot products of bytes, SDOT and UDOT.
  bool dotprod = false;
  /// No CPU reports this. Tests set it in place of `bf16`, to check that path's rounding on any CPU.
  bool emulated_bf16 = false;
};

/// This CPU's features, within any cap on Highway's targets or by ONEDNN_MAX_CPU_ISA. They are read once.
const CpuFeatures& cpu_features();

/// For tests: replaces them in the whole process, before any Context is made.
void override_cpu_features(const CpuFeatures& features);

/// The Highway target that the SIMD kernels run on: "AVX2", "AVX3", "NEON", ...
const char* simd_target();

}  // namespace polyrope::kernels
