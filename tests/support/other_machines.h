#pragma once

#include <hwy/targets.h>

#include <cstdlib>
#include <string_view>

namespace polyrope::testing {

/// POLYROPE_TEST_VECTORS=AVX2 or =none caps Highway, as ONEDNN_MAX_CPU_ISA caps oneDNN.
inline const bool kVectorsCapped = [] {
  const char* cap = std::getenv("POLYROPE_TEST_VECTORS");
  if (cap == nullptr) return false;
  const std::int64_t newest = std::string_view(cap) == "AVX2" ? HWY_AVX2 : HWY_EMU128;
  hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(newest - 1));  // newer targets have lower bits
  return true;
}();

/// POLYROPE_TEST_ONEDNN=1 keeps the products on oneDNN, whatever the CPU.
inline const bool kAlwaysOneDnn = std::getenv("POLYROPE_TEST_ONEDNN") != nullptr;

}  // namespace polyrope::testing
