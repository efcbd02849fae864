#include "kernels/cpu_features.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "kernels/gemm/onednn.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu_features.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

std::int64_t chosen_target() { return HWY_TARGET; }

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(chosen_target);

namespace {

bool has_dot_products() {
#ifdef HWCAP_ASIMDDP
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

CpuFeatures detect_features() {
  const std::int64_t target = HWY_DYNAMIC_DISPATCH(chosen_target)();
  if (HWY_ARCH_ARM_A64 && target == HWY_NEON) return {.neon = true, .dotprod = has_dot_products()};
  // Newer targets have lower numbers.
  return {.avx2 = HWY_ARCH_X86 && target <= HWY_AVX2,
          .avx512 = onednn_reads_panels(Type::kF32),
          .vnni = HWY_ARCH_X86 &&
                  (target == HWY_AVX2 ? onednn_allows_avx_vnni() : target < HWY_AVX2 && onednn_allows_vnni()),
          .bf16 = onednn_reads_panels(Type::kBf16),
          .amx = onednn_allows_amx()};
}

CpuFeatures& features_in_use() {
  static CpuFeatures features = detect_features();
  return features;
}

}  // namespace

const CpuFeatures& cpu_features() { return features_in_use(); }

void override_cpu_features(const CpuFeatures& features) { features_in_use() = features; }

const char* simd_target() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(chosen_target)()); }

}  // namespace polyrope::kernels
#endif
