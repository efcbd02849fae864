// Where the sums of an integer product start, and how they become floats. Highway includes this once for each
// target.
#if defined(POLYROPE_KERNELS_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_SUMS_INL_H
#undef POLYROPE_KERNELS_SUMS_INL_H
#else
#define POLYROPE_KERNELS_SUMS_INL_H
#endif

#include "kernels/integers-inl.h"
#include "kernels/quant/quantized_b.h"

#ifdef POLYROPE_INTEGERS
HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_X86

/// Finds QuantizedB::compensations() for one vector of columns, while their words are stored.
class Compensator {
 public:
  HWY_INLINE Compensator(const QuantizedB& b, Index column)
      : to_(b.compensations() + column), stride_(b.scheme == QuantScheme::kInt8 ? b.columns() : 0) {}

  HWY_INLINE void add(IntegerVector word) {
    halves_ = add_halves(halves_, dot_int8(hn::Set(Integers(), 0x01010101), word));
  }
  HWY_INLINE void end_chunk(Index chunk) {
    const hn::Repartition<std::int16_t, Floats> shorts;
    const auto factor = hn::Set(shorts, -128);
    total_ = hn::Add(total_, dot_int16(halves_, hn::BitCast(Integers(), factor)));
    const IntegerVector own = hn::BitCast(Integers(), hn::Mul(hn::BitCast(shorts, halves_), factor));
    hn::StoreU(stride_ != 0 ? own : total_, Integers(), to_ + chunk * stride_);
    halves_ = hn::Zero(Integers());
  }

 private:
  std::int32_t* to_;
  Index stride_;
  IntegerVector halves_ = hn::Zero(Integers());
  IntegerVector total_ = hn::Zero(Integers());
};

#else

/// Signed bytes need no compensation.
struct Compensator {
  HWY_INLINE Compensator(const QuantizedB& /*b*/, Index /*column*/) {}
  HWY_INLINE void add(IntegerVector /*word*/) {}
  HWY_INLINE void end_chunk(Index /*chunk*/) {}
};

#endif

HWY_INLINE void store_sum(IntegerVector sum, Vector column_scales, float row_scale, float offset,
                          bool accumulate, float* c) {
  const Floats d;
  const Vector value =
      hn::MulAdd(hn::Mul(hn::ConvertTo(d, sum), hn::Set(d, row_scale)), column_scales, hn::Set(d, offset));
  store(accumulate ? hn::Add(value, load(d, c)) : value, d, c);
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
