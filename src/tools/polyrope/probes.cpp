#include "tools/polyrope/probes.h"

#include <hwy/cache_control.h>

#include <cstdlib>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/polyrope/probes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polyrope::cli::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Index kLanes = hn::MaxLanes(Floats());

double spin_multiply_adds(Index steps) {
  constexpr int kChains = 12;
  const Floats d;
  volatile float opaque = 0.5F;  // keeps the compiler from folding the loop away
  const Vector factor = hn::Set(d, opaque);
  Vector chains[kChains];
  for (Vector& chain : chains) chain = hn::Set(d, opaque);
  for (Index step = 0; step < steps; ++step) {
    HWY_UNROLL(12)
    for (Vector& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  for (const Vector& chain : chains) opaque = hn::GetLane(hn::SumOfLanes(d, chain));
  return 2.0 * kChains * kLanes * static_cast<double>(steps);
}

float sum_memory(std::span<const float> values) {
  constexpr Index kStreams = 8;  // a core fetches more from several streams than from one
  constexpr Index kLine = 16;
  constexpr Index kAhead = 16 * kLine;
  const Floats d;
  const Index length = std::ssize(values) / kStreams;
  Vector sum = hn::Zero(d);
  for (Index line = 0; line < length; line += kLine) {
    Vector part = hn::Zero(d);
    HWY_UNROLL(8)
    for (Index stream = 0; stream < kStreams; ++stream) {
      const float* at = values.data() + stream * length + line;
      hwy::Prefetch(at + kAhead);
      for (Index i = 0; i < kLine; i += kLanes) part = hn::Add(part, hn::LoadU(d, at + i));
    }
    sum = hn::Add(sum, part);
  }
  return hn::GetLane(hn::SumOfLanes(d, sum));
}

}  // namespace polyrope::cli::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::cli {

HWY_EXPORT(spin_multiply_adds);
HWY_EXPORT(sum_memory);

double spin_multiply_adds(Index steps) { return HWY_DYNAMIC_DISPATCH(spin_multiply_adds)(steps); }

void cap_to_avx2() {
  setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
  // Newer targets have lower bits. DisableTargets() would be undone by the next SupportedTargets().
  hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(HWY_AVX2 - 1));
}

float sum_memory(std::span<const float> values) { return HWY_DYNAMIC_DISPATCH(sum_memory)(values); }

}  // namespace polyrope::cli
#endif
