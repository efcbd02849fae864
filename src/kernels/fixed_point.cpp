#include "kernels/fixed_point.h"

#include <hwy/cache_control.h>

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fixed_point.cpp"
#include <hwy/foreach_target.h>

#include "kernels/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2

using Integers = hn::RebindToSigned<Floats>;
using Codes = hn::Repartition<std::int16_t, Floats>;

constexpr Index kPatchRows = 4;
constexpr int kVectors = kColumnGroup / kLanes;

/// Measures the length of a vector in each lane.
struct Length {
  Vector squares;
  Vector largest;

  HWY_INLINE Length() : squares(hn::Zero(Floats())), largest(hn::Zero(Floats())) {}

  HWY_INLINE void add(Vector x) {
    squares = hn::MulAdd(x, x, squares);
    largest = hn::Max(largest, hn::Abs(x));
  }
  HWY_INLINE void add(const Length& other) {
    squares = hn::Add(squares, other.squares);
    largest = hn::Max(largest, other.largest);
  }

  /// The value of one code. Where the squares leave f32's range, the largest element bounds the length.
  HWY_INLINE Vector step(Index count) const {
    const Floats d;
    const auto elements = static_cast<float>(count);
    const Vector length =
        hn::Sqrt(hn::Add(squares, hn::Set(d, elements * std::numeric_limits<float>::min())));
    const Vector bound = hn::MulAdd(largest, hn::Set(d, std::sqrt(elements)), hn::Set(d, 1e-30F));
    return hn::Mul(hn::IfThenElse(hn::Lt(bound, length), bound, length), hn::Set(d, 1.0F / 32767));
  }
};

/// x / step, rounded, in the low half of each word.
HWY_INLINE hn::Vec<Codes> codes_of(Vector x, Vector inverse_step) {
  return hn::BitCast(Codes(), hn::MulAdd(x, inverse_step, hn::Set(Floats(), 0x1.8p23F)));
}

/// Rows of a as codes, padded with zeros to whole vectors.
struct CodedRows {
  std::int16_t* codes;
  float* steps;
  Index stride;
};

/// Calls `visit(column, first, second)` for each two vectors of a row, the last two padded with zeros.
template <class Visit>
HWY_INLINE void for_each_two_vectors(ConstRows a, Index row, const Visit& visit) {
  const Floats d;
  const float* in = static_cast<const float*>(a.data) + row * a.stride;
  Index i = 0;
  for (; i + 2 * kLanes <= a.width; i += 2 * kLanes) visit(i, load(d, in + i), load(d, in + i + kLanes));
  if (i == a.width) return;
  const auto part = [&](Index from) HWY_ATTR {
    return hn::MaskedLoad(hn::FirstN(d, std::max<Index>(a.width - from, 0)), d, in + from);
  };
  visit(i, part(i), part(i + kLanes));
}

void encode_rows(const ConstRows a, const CodedRows to) {
  const Floats d;
  // A lane for each row, so that they share the root and the division.
  for_each_piece({0, a.count}, kLanes, [&](Span rows) HWY_ATTR {
    Length lengths;
    for (Index row = rows.begin; row < rows.end; ++row) {
      Length length, other;
      for_each_two_vectors(a, row, [&](Index, Vector first, Vector second) HWY_ATTR {
        length.add(first);
        other.add(second);
      });
      length.add(other);
      const auto earlier = hn::FirstN(d, row - rows.begin);
      lengths.squares = hn::IfThenElse(earlier, lengths.squares, hn::SumOfLanes(d, length.squares));
      lengths.largest = hn::IfThenElse(earlier, lengths.largest, hn::MaxOfLanes(d, length.largest));
    }
    const Vector steps = lengths.step(a.width);
    HWY_ALIGN float inverses[kLanes];
    store(steps, d, to.steps + rows.begin);
    store(hn::Div(hn::Set(d, 1.0F), steps), d, inverses);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Vector inverse = hn::Set(d, inverses[row - rows.begin]);
      std::int16_t* codes = to.codes + row * to.stride;
      for_each_two_vectors(a, row, [=](Index i, Vector first, Vector second) HWY_ATTR {
        hn::Store(hn::ConcatEven(Codes(), codes_of(second, inverse), codes_of(first, inverse)), Codes(),
                  codes + i);
      });
    }
  });
}

/// One group of b's columns as codes, its rows zipped in pairs.
struct CodedGroup {
  HWY_ALIGN std::int16_t codes[kMaxSide * kColumnGroup];
  Vector steps[kVectors];
  Index pairs;
};

template <Type kType>
void encode_group(const Product& p, Index column, CodedGroup& to) {
  const PanelReader<kType, kVectors> start(p.b, p.live.begin, column);
  const Index count = p.live.size();
  // Calls `visit(pair, vector, first row, second row)`. The live rows begin on a pair.
  const auto for_each_pair = [&](const auto& visit) HWY_ATTR {
    PanelReader<kType, kVectors> b = start;
    for (Index pair = 0; pair < count / 2; ++pair, b.next_pair()) {
      HWY_UNROLL(2)
      for (int v = 0; v < kVectors; ++v) visit(pair, v, b.template read<0>(v), b.template read<1>(v));
    }
    for (int v = 0; v < kVectors && count % 2 == 1; ++v)
      visit(count / 2, v, b.template read<0>(v), hn::Zero(Floats()));
  };

  Length lengths[kVectors][2];
  for_each_pair([&](Index, int v, Vector first, Vector second) HWY_ATTR {
    lengths[v][0].add(first);
    lengths[v][1].add(second);
  });
  Vector inverses[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    lengths[v][0].add(lengths[v][1]);
    to.steps[v] = lengths[v][0].step(count);
    inverses[v] = hn::Div(hn::Set(Floats(), 1.0F), to.steps[v]);
  }
  for_each_pair([&](Index pair, int v, Vector first, Vector second) HWY_ATTR {
    const auto high =
        hn::BitCast(Codes(), hn::ShiftLeft<16>(hn::BitCast(Words(), codes_of(second, inverses[v]))));
    hn::Store(hn::OddEven(high, codes_of(first, inverses[v])), Codes(),
              to.codes + (pair * kVectors + v) * 2 * kLanes);
  });
  to.pairs = divide_up(count, 2);
}

void multiply_group(const Product& p, const CodedRows a, const CodedGroup& b, Span columns) {
  const Rows c = p.c.columns(moved(columns, -p.columns.begin));
  const bool accumulate = p.accumulate;
  const bool last = columns.end >= p.columns.end;
  // The next group is fetched meanwhile, a share with each patch.
  const std::byte* ahead =
      last && p.next ? p.next : p.b.element(p.live.begin, last ? columns.begin : columns.end);
  const Index ahead_bytes = p.live.size() * kColumnGroup * size_of(p.b.type);
  const Index step = ahead_bytes / (b.pairs * divide_up(c.count, kPatchRows));
  for (Index row = 0; row < c.count; row += kPatchRows) {
    if (p.upcoming) p.upcoming->fetch_some();
    hn::Vec<Integers> sums[kPatchRows][kVectors];
    HWY_UNROLL(8)
    for (int i = 0; i < kPatchRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(Integers());
    const std::int16_t* codes = a.codes + row * a.stride;
    HWY_UNROLL(2)
    for (Index pair = 0; pair < b.pairs; ++pair, ahead += step) {
      hwy::Prefetch(ahead);
      HWY_UNROLL(4)
      for (int r = 0; r < kPatchRows; ++r) {
        std::int32_t word;
        hwy::CopyBytes<4>(codes + r * a.stride + 2 * pair, &word);
        const auto factors = hn::BitCast(Codes(), hn::Set(Integers(), word));
        HWY_UNROLL(2)
        for (int v = 0; v < kVectors; ++v) {
          auto unused = hn::Zero(Integers());  // on x86, each pair of products lands in the first sum
          const auto lanes = hn::Load(Codes(), b.codes + (pair * kVectors + v) * 2 * kLanes);
          sums[r][v] = hn::ReorderWidenMulAccumulate(Integers(), factors, lanes, sums[r][v], unused);
        }
      }
    }
    HWY_UNROLL(4)
    for (int r = 0; r < kPatchRows; ++r) {
      if (row + r >= c.count) break;
      float* out = static_cast<float*>(c.data) + (row + r) * c.stride;
      HWY_UNROLL(2)
      for (int v = 0; v < kVectors; ++v) {
        const Vector sum = hn::Mul(hn::ConvertTo(Floats(), sums[r][v]), hn::Set(Floats(), a.steps[row + r]));
        const Vector before = accumulate ? load(Floats(), out + v * kLanes) : hn::Zero(Floats());
        store(hn::MulAdd(sum, b.steps[v], before), Floats(), out + v * kLanes);
      }
    }
  }
}

bool fixed_point_pays() { return true; }

void multiply_in_fixed_point(const Product& p, Buffer& scratch) {
  if (p.live.begin % 2 == 1) return multiply_in_lanes(p);
  const Index rows = round_up(p.a.count, kLanes);
  const Index stride = round_up(p.live.size(), 2 * kLanes);
  auto* codes = scratch.reserve<std::int16_t>(rows * (stride + 2));
  const CodedRows a{codes, reinterpret_cast<float*>(codes + rows * stride), stride};
  encode_rows(p.a.columns(moved(p.live, -p.depth.begin)), a);

  CodedGroup group;
  for_each_piece(widen(p.columns, kColumnGroup), kColumnGroup, [&](Span columns) HWY_ATTR {
    with_packed_type(p.b.type, [&](auto type) HWY_ATTR { encode_group<type>(p, columns.begin, group); });
    multiply_group(p, a, group, columns);
  });
}

#else

bool fixed_point_pays() { return false; }

void multiply_in_fixed_point(const Product& product, Buffer& /*scratch*/) { multiply_in_lanes(product); }

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(fixed_point_pays);
HWY_EXPORT(multiply_in_fixed_point);

bool fixed_point_pays() { return HWY_DYNAMIC_DISPATCH(fixed_point_pays)(); }

void multiply_in_fixed_point(const Product& product, Buffer& scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_in_fixed_point)(product, scratch);
}

}  // namespace polyrope::kernels
#endif
