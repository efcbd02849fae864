#include "kernels/rows.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "kernels/row_prefetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

template <class From, class To>
void convert_as(ConstRows from, Rows to, RowFactors factors) {
  for (Index row = 0; row < from.count; ++row) {
    prefetch_ahead_of(from, row);
    prefetch_ahead_of(to, row);
    const From* in = from.row<From>(row);
    To* out = to.row<To>(row);
    const float factor = factors.data ? factors.data[row * factors.stride] : 1.0F;
    for_each_vector(from.width, [=](auto d, Index i) HWY_ATTR {
      store(hn::Mul(load(d, in + i), hn::Set(d, factor)), d, out + i);
    });
  }
}

void convert(ConstRows from, Rows to, RowFactors factors) {
  with_element(from.type, [&]<class From>(From) HWY_ATTR {
    with_element(to.type, [&]<class To>(To) HWY_ATTR { convert_as<From, To>(from, to, factors); });
  });
}

void add_scaled(ConstRows from, float factor, Rows to) {
  with_element(from.type, [&]<class From>(From) HWY_ATTR {
    for (Index row = 0; row < from.count; ++row) {
      const auto* in = static_cast<const From*>(from.at(row));
      auto* sum = static_cast<float*>(to.at(row));
      for_each_vector(from.width, [=](auto d, Index i) HWY_ATTR {
        store(hn::MulAdd(load(d, in + i), hn::Set(d, factor), load(d, sum + i)), d, sum + i);
      });
    }
  });
}

void transpose_words(const void* from, Index from_stride, Index rows, Index columns, void* to,
                     Index to_stride) {
  constexpr Index kGroup = 4;
  const auto* in = static_cast<const float*>(from);
  auto* out = static_cast<float*>(to);
  Index row = 0;
  for (; row + kGroup <= rows; row += kGroup) {
    for_each_vector(columns, [=](auto d, Index column) HWY_ATTR {
      const float* corner = in + row * from_stride + column;
      HWY_ALIGN float zipped[kGroup * kLanes];
      hn::StoreInterleaved4(load(d, corner), load(d, corner + from_stride), load(d, corner + 2 * from_stride),
                            load(d, corner + 3 * from_stride), d, zipped);
      const Index lanes = hn::Lanes(d);
      HWY_UNROLL(16)
      for (Index lane = 0; lane < lanes; ++lane) {
        std::memcpy(out + (column + lane) * to_stride + row, zipped + lane * kGroup, kGroup * sizeof(float));
      }
    });
  }
  for (; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      std::memcpy(out + column * to_stride + row, in + row * from_stride + column, sizeof(float));
    }
  }
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(convert);
HWY_EXPORT(add_scaled);
HWY_EXPORT(transpose_words);

void convert(ConstRows from, Rows to, RowFactors factors) {
  HWY_DYNAMIC_DISPATCH(convert)(from, to, factors);
}

void add_scaled(ConstRows from, float factor, Rows to) { HWY_DYNAMIC_DISPATCH(add_scaled)(from, factor, to); }

void transpose_words(const void* from, Index from_stride, Index rows, Index columns, void* to,
                     Index to_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_words)(from, from_stride, rows, columns, to, to_stride);
}

}  // namespace polyrope::kernels
#endif
