// Environment variables that make a test program run as it would on another CPU.
#pragma once

#include <hwy/targets.h>

#include <cstdlib>
#include <string_view>

#include "kernels/gemm/choice.h"
#include "polyrope/context.h"

namespace polyrope::testing {

/// POLYROPE_TEST_VECTORS=AVX2 or =none caps Highway, as ONEDNN_MAX_CPU_ISA caps oneDNN.
/// POLYROPE_TEST_EMULATED_BF16=1 runs bf16 on the portable kernel that rounds where the bf16 instructions do.
inline const bool kCpuIsSetUp = [] {
  if (const char* cap = std::getenv("POLYROPE_TEST_VECTORS")) {
    const std::int64_t newest = std::string_view(cap) == "AVX2" ? HWY_AVX2 : HWY_EMU128;
    hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() &
                                    ~(newest - 1));  // newer targets have lower bits
  }
  if (std::getenv("POLYROPE_TEST_EMULATED_BF16") != nullptr) {
    kernels::CpuFeatures features = kernels::cpu_features();
    features.bf16 = false;
    features.emulated_bf16 = true;
    kernels::override_cpu_features(features);
  }
  return true;
}();

/// POLYROPE_TEST_ONEDNN=1 keeps the products on oneDNN, whatever the CPU.
inline const bool kAlwaysOneDnn = std::getenv("POLYROPE_TEST_ONEDNN") != nullptr;

/// The precision that a kernel delivers. int16 stands in for bf16.
inline Type precision_of(const kernels::GemmKernel& kernel) {
  if (!kernel.scheme) return kernel.operand_type;
  return kernels::in_bytes(*kernel.scheme) ? Type::kInt8 : Type::kBf16;
}

/// Whether this CPU runs large products in this precision, and not in a finer one.
inline bool cpu_has(Type precision) {
  const kernels::GemmProblem problem{.precision = kernels::precision_of(precision),
                                     .rows = 128,
                                     .depth = 64,
                                     .shares_b = true,
                                     .always_onednn = kAlwaysOneDnn};
  return precision_of(*kernels::choose_gemm(kernels::cpu_features(), problem).kernel) == precision;
}

/// The share of a context's products so far that ran in this precision.
inline double share_in(Type precision, const Context& cpu) {
  std::map<std::string, Index> calls = cpu.kernel_calls();
  double all = 0, in_precision = 0;
  for (const kernels::GemmKernel& kernel : kernels::gemm_kernels()) {
    const auto count = static_cast<double>(calls[std::string(kernel.name)]);
    all += count;
    in_precision += precision_of(kernel) == precision ? count : 0;
  }
  return in_precision / all;
}

}  // namespace polyrope::testing
