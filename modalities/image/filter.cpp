#include "image/filter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polyrope::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Four weighted sums at once, `step` bytes apart in the input and `out_step` apart in the output. The inputs
/// of one sum lie `tap_stride` bytes apart.
template <class D>
HWY_INLINE void four_sums(D d, const std::uint8_t* in, Index step, Index tap_stride,
                          std::span<const std::int32_t> weights, std::uint8_t* out, Index out_step) {
  const hn::Rebind<std::uint8_t, D> bytes;
  auto sum0 = hn::Set(d, 1 << (kWeightBits - 1));  // rounds to nearest
  auto sum1 = sum0, sum2 = sum0, sum3 = sum0;
  for (const std::int32_t value : weights) {
    const auto weight = hn::Set(d, value);
    sum0 = hn::Add(sum0, hn::Mul(weight, hn::PromoteTo(d, hn::LoadU(bytes, in))));
    sum1 = hn::Add(sum1, hn::Mul(weight, hn::PromoteTo(d, hn::LoadU(bytes, in + step))));
    sum2 = hn::Add(sum2, hn::Mul(weight, hn::PromoteTo(d, hn::LoadU(bytes, in + 2 * step))));
    sum3 = hn::Add(sum3, hn::Mul(weight, hn::PromoteTo(d, hn::LoadU(bytes, in + 3 * step))));
    in += tap_stride;
  }
  hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<kWeightBits>(sum0)), bytes, out);
  hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<kWeightBits>(sum1)), bytes, out + out_step);
  hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<kWeightBits>(sum2)), bytes, out + 2 * out_step);
  hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<kWeightBits>(sum3)), bytes, out + 3 * out_step);
}

void across(const std::uint8_t* in, Index in_stride, std::span<const Taps> columns, std::uint8_t* out,
            Index out_stride) {
  static_assert(kRowsAtOnce == 4);
  const hn::CappedTag<std::int32_t, 4> pixel;
  for (const Taps& taps : columns) {
    for (Index channel = 0; channel < kBgr; channel += hn::Lanes(pixel)) {
      four_sums(pixel, in + taps.first * kBgr + channel, in_stride, kBgr, taps.weights, out + channel,
                out_stride);
    }
    out += kBgr;
  }
}

void down(const std::uint8_t* in, Index in_stride, const Taps& rows, std::span<std::uint8_t> out) {
  const hn::ScalableTag<std::int32_t> d;
  const Index lanes = hn::Lanes(d);
  in += rows.first * in_stride;
  Index x = 0;
  for (; x + 4 * lanes <= std::ssize(out); x += 4 * lanes) {
    four_sums(d, in + x, lanes, in_stride, rows.weights, &out[x], lanes);
  }
  for (; x < std::ssize(out); ++x) {
    four_sums(hn::CappedTag<std::int32_t, 1>(), in + x, 0, in_stride, rows.weights, &out[x], 0);
  }
}

}  // namespace
}  // namespace polyrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope {

HWY_EXPORT(across);
HWY_EXPORT(down);

void filter_across(const std::uint8_t* in, Index in_stride, std::span<const Taps> columns, std::uint8_t* out,
                   Index out_stride) {
  HWY_DYNAMIC_DISPATCH(across)(in, in_stride, columns, out, out_stride);
}

void filter_down(const std::uint8_t* in, Index in_stride, const Taps& rows, std::span<std::uint8_t> out) {
  HWY_DYNAMIC_DISPATCH(down)(in, in_stride, rows, out);
}

}  // namespace polyrope
#endif
