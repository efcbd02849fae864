#include "kernels/quant/quantized_b.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/quantized_b.cpp"
#include <hwy/foreach_target.h>

#include "kernels/panels-inl.h"
#include "kernels/quant/magnitude-inl.h"
#include "kernels/quant/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_INTEGERS

constexpr int kGroupVectors = kColumnGroup / kLanes;

HWY_INLINE void store_words(IntegerVector words, const Panels& to, std::byte* top, Index row) {
  hn::StoreU(words, Integers(), reinterpret_cast<std::int32_t*>(top) + row * to.panel_width);
}

/// Quantizes the column group of b that begins at `column` into the one of `to` that begins at `first`.
template <Type kType>
HWY_FLATTEN void quantize_int16(const Panels& b, const Span rows, Index column, const QuantizedB& to,
                                Index first) {
  const Floats d;
  // Calls `visit(pair, vector, first row, second row)`, with zeros for a row outside `rows`.
  const auto for_each_pair = [&](const auto& visit) HWY_ATTR {
    PanelReader<kType, kGroupVectors> reader(b, rows.begin, column);
    const auto visit_pair = [&](Index pair, bool has_first, bool has_second) HWY_ATTR {
      HWY_UNROLL(2)
      for (int v = 0; v < kGroupVectors; ++v) {
        visit(pair, v, has_first ? reader.template read<0>(v) : hn::Zero(d),
              has_second ? reader.template read<1>(v) : hn::Zero(d));
      }
      reader.next_pair();
    };
    if (rows.begin % 2 == 1) visit_pair(rows.begin / 2, false, true);
    for (Index pair = divide_up(rows.begin, 2); pair < rows.end / 2; ++pair) visit_pair(pair, true, true);
    if (rows.end % 2 == 1) visit_pair(rows.end / 2, true, false);
  };

  Magnitude magnitudes[kGroupVectors][2];
  for_each_pair([&](Index, int v, Vector upper, Vector lower) HWY_ATTR {
    magnitudes[v][0].add(upper);
    magnitudes[v][1].add(lower);
  });
  Vector inverses[kGroupVectors];
  for (int v = 0; v < kGroupVectors; ++v) {
    magnitudes[v][0].add(magnitudes[v][1]);
    Vector scales = magnitudes[v][0].scale(rows.size(), kInt16Limits);
    // Where squares would leave f32's range, a column is measured again, relative to its largest element.
    const Vector largest = magnitudes[v][0].largest;
    const auto tiny = hn::And(hn::Lt(largest, hn::Set(d, 1e-15F)), hn::Gt(largest, hn::Set(d, 1e-30F)));
    const auto extreme = hn::Or(tiny, hn::Gt(largest, hn::Set(d, 1e17F)));
    if (HWY_UNLIKELY(!hn::AllFalse(d, extreme))) {
      Magnitude relative;
      for_each_pair([&](Index, int vector, Vector upper, Vector lower) HWY_ATTR {
        if (vector != v) return;
        relative.add(hn::Div(upper, largest));
        relative.add(hn::Div(lower, largest));
      });
      scales = hn::IfThenElse(extreme, hn::Mul(relative.scale(rows.size(), kInt16Limits), largest), scales);
    }
    store(scales, d, to.column_scales() + first + v * kLanes);
    inverses[v] = hn::Div(hn::Set(d, 1.0F), scales);
  }
  const Panels words = to.words;
  std::byte* top = words.element(0, first);
  for_each_pair([&](Index pair, int v, Vector upper, Vector lower) HWY_ATTR {
    // Adding this leaves the rounded value in the low half of the word.
    const auto rounded = [&](Vector x) HWY_ATTR {
      return hn::BitCast(Integers(), hn::MulAdd(x, inverses[v], hn::Set(d, 0x1.8p23F)));
    };
    const hn::Repartition<std::int16_t, Floats> halves;
    const auto both = hn::OddEven(hn::BitCast(halves, hn::ShiftLeft<16>(rounded(lower))),
                                  hn::BitCast(halves, rounded(upper)));
    store_words(hn::BitCast(Integers(), both), words, top + v * kLanes * 4, pair);
  });
}

/// Whether the integers of some row, in the column group from `first` on, are all far below the usual size,
/// and so have lost most of their bits. Only `columns` of them count: padding holds whatever was there
/// before.
bool has_faint_row(const QuantizedB& integers, Span rows, Index first, Index columns) {
  constexpr float kFaint = 1.0F / 8;
  const hn::Repartition<std::int16_t, Floats> halves;
  const auto limit = hn::Set(halves, static_cast<std::int16_t>(kFaint * kInt16Limits.norm /
                                                               std::sqrt(static_cast<float>(rows.size()))));
  const auto* pair = reinterpret_cast<const std::int16_t*>(integers.words.element(rows.begin / 2, first));
  for (Index row = round_down(rows.begin, 2); row < rows.end;
       row += 2, pair += 2 * integers.words.panel_width) {
    auto largest = hn::Zero(halves);
    for (int v = 0; v < kGroupVectors; ++v) {
      const auto live = hn::FirstN(halves, 2 * std::clamp<Index>(columns - v * kLanes, 0, kLanes));
      largest = hn::Max(largest, hn::IfThenElseZero(live, hn::Abs(hn::LoadU(halves, pair + 2 * v * kLanes))));
    }
    std::uint64_t plain = 0;
    hn::StoreMaskBits(halves, hn::Gt(largest, limit), reinterpret_cast<std::uint8_t*>(&plain));
    if ((row >= rows.begin && (plain & 0x55555555U) == 0) ||
        (row + 1 < rows.end && (plain & 0xAAAAAAAAU) == 0))
      return true;
  }
  return false;
}

/// Divides each column of f32 rows by its mean magnitude, which goes to `sizes`. Each row is first scaled to
/// a largest element of 1, so that one large token does not decide the mean.
void smooth_columns(const Rows rows, Index live_columns, float* sizes) {
  const Floats d;
  std::fill_n(sizes, rows.width, 1e-12F);
  for_each_piece({0, rows.count}, kLanes, [&](Span batch) HWY_ATTR {
    RowVectors largest;
    for (Index index = 0; index < batch.size(); ++index) {
      float* row = rows.row<float>(batch.begin + index);
      std::fill(row + live_columns, row + rows.width, 0.0F);
      Vector most = hn::Set(d, 1e-30F);
      for (Index i = 0; i < rows.width; i += kLanes) most = hn::Max(most, hn::Abs(load(d, row + i)));
      largest[index] = most;
    }
    HWY_ALIGN float weights[kLanes];
    store(hn::Div(hn::Set(d, 1 / static_cast<float>(rows.count)), largest.maxima(batch.size())), d, weights);
    for (Index i = 0; i < rows.width; i += kLanes) {
      Vector size = load(d, sizes + i);
      for (Index index = 0; index < batch.size(); ++index)
        size = hn::MulAdd(hn::Abs(load(d, rows.row<float>(batch.begin + index) + i)),
                          hn::Set(d, weights[index]), size);
      store(size, d, sizes + i);
    }
  });
  for (Index i = 0; i < rows.width; i += kLanes) {
    const Vector inverse = hn::Div(hn::Set(d, 1.0F), load(d, sizes + i));
    auto* column = static_cast<float*>(rows.at(0, i));
    for (Index row = 0; row < rows.count; ++row, column += rows.stride)
      store(hn::Mul(load(d, column), inverse), d, column);
  }
}

/// Subtracts an offset from each of up to kLanes rows and divides it by a scale, as Role describes. Columns
/// outside `live` first take a live element's value. Returns false if a row is not finite.
bool smooth_rows(const Rows rows, Span live, Role role, float* offsets, float* scales) {
  const Floats d;
  RowVectors lows, highs, totals;
  for (Index index = 0; index < rows.count; ++index) {
    float* row = rows.row<float>(index);
    std::fill(row, row + live.begin, row[live.begin]);
    std::fill(row + live.end, row + rows.width, row[live.begin]);
    Vector least = load(d, row), most = least, total = least;
    for (Index i = kLanes; i < rows.width; i += kLanes) {
      const Vector x = load(d, row + i);
      least = hn::Min(least, x);
      most = hn::Max(most, x);
      total = hn::Add(total, x);
    }
    lows[index] = hn::Neg(least);
    highs[index] = most;
    totals[index] = total;
  }
  const Vector mean = hn::Mul(totals.sums(rows.count), hn::Set(d, 1 / static_cast<float>(rows.width)));
  const Vector offset = role == Role::kKeys ? mean : hn::Zero(d);
  const Vector reach =
      hn::Max(hn::Sub(highs.maxima(rows.count), offset), hn::Add(lows.maxima(rows.count), offset));
  const Vector scale =
      hn::Max(role == Role::kKeys ? hn::Sqrt(reach) : reach, hn::Set(d, std::numeric_limits<float>::min()));
  hn::BlendedStore(offset, hn::FirstN(d, rows.count), d, offsets);
  hn::BlendedStore(scale, hn::FirstN(d, rows.count), d, scales);

  HWY_ALIGN float inverses[kLanes];
  store(hn::Div(hn::Set(d, 1.0F), scale), d, inverses);
  for (Index index = 0; index < rows.count; ++index) {
    float* row = rows.row<float>(index);
    const Vector shift = hn::Set(d, offsets[index]), inverse = hn::Set(d, inverses[index]);
    for (Index i = 0; i < rows.width; i += kLanes)
      store(hn::Mul(hn::Sub(load(d, row + i), shift), inverse), d, row + i);
  }
  return hn::AllTrue(d, hn::IsFinite(mean));
}

/// Quantizes one vector of columns of the smoothed rows, which begin on a chunk and fill whole words.
HWY_FLATTEN void quantize_int8(const float* top, Index stride, Span rows, const QuantizedB& to, Index first) {
  const Floats d;
  const bool bounded = to.scheme == QuantScheme::kInt8;
  Magnitude longest;
  Vector squares = hn::Zero(d);
  for_each_piece({0, rows.size()}, kChunk, [&](Span chunk) HWY_ATTR {
    Magnitude halves[2];
    for (Index row = chunk.begin; row < chunk.end; row += 4) {
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) halves[i / 2].add(load(d, top + (row + i) * stride));
    }
    for (const Magnitude& half : halves) longest.cover(half);
    squares = hn::Add(squares, hn::Add(halves[0].squares, halves[1].squares));
  });
  const Vector scales = longest.scale(kChunk / 2, {.element = full_range(to.scheme) ? 127.0F : 63.0F,
                                                   .norm = bounded ? kHalfChunkNormOfB : kAnyNorm});
  store(scales, d, to.column_scales() + first);
  QuantizedB::WorstColumn& worst = to.worst_column();
  worst = {.scale = std::max(worst.scale, hn::GetLane(hn::MaxOfLanes(d, scales))),
           .squares = std::max(worst.squares, hn::GetLane(hn::MaxOfLanes(d, squares)))};

  const Vector inverse = hn::Div(hn::Set(d, 1.0F), scales);
  const Panels words = to.words;
  std::byte* integers = words.element(0, first);
  const IntegerVector lowest = hn::Set(Integers(), 0xFF);
  Compensator compensator(to, first);
  for_each_piece(rows, kChunk, [&](Span chunk) HWY_ATTR {
    for (Index row = chunk.begin; row < chunk.end; row += 4) {
      IntegerVector word = hn::Zero(Integers());
      HWY_UNROLL(4)
      for (int i = 3; i >= 0; --i) {
        const IntegerVector integer =
            nearest(hn::Mul(load(d, top + (row + i - rows.begin) * stride), inverse));
        word = hn::Or(hn::ShiftLeft<8>(word), hn::And(integer, lowest));
      }
      store_words(word, words, integers, row / 4);
      compensator.add(word);
    }
    compensator.end_chunk(chunk.begin / kChunk);
  });
}

/// Returns false if b is not finite. For values, `columns` begins at 0.
bool quantize_smoothed(const Panels& b, Span rows, Span columns, const QuantizedB& to, Index first,
                       Buffer& scratch) {
  const Span groups = widen(columns, kColumnGroup);
  // An odd count of cache lines, so that a column spreads over the cache's sets.
  const Index stride = groups.size() | kColumnGroup;
  const Span words{round_down(rows.begin, kChunk), round_up(rows.end, 4)};
  auto* smoothed = scratch.reserve<float>(words.size() * stride);
  const auto row_at = [&](Index row) { return smoothed + (row - words.begin) * stride; };
  std::fill(smoothed, row_at(rows.begin), 0.0F);
  std::fill(row_at(rows.end), row_at(words.end), 0.0F);
  const Rows live{row_at(rows.begin), Type::kF32, rows.size(), groups.size(), stride};
  read_rows(b, rows, groups, live);

  float sizes[kMaxSide];
  if (to.role == Role::kValues) smooth_columns(live, columns.size(), sizes);
  std::fill(to.row_scales(), to.row_offsets() + to.scaled_rows(), 0.0F);
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    const Span batch = moved({row, std::min(row + kLanes, rows.end)}, -rows.begin);
    if (!smooth_rows(live.rows(batch), moved(columns, -groups.begin), to.role, to.row_offsets() + row,
                     to.row_scales() + row))
      return false;
  }
  for (Index i = 0; i < groups.size(); i += kLanes) quantize_int8(smoothed + i, stride, words, to, first + i);
  if (to.role != Role::kValues) return true;

  // Scales of at most 1 keep the squares of scaled weights within f32.
  const float largest = *std::max_element(to.row_scales() + rows.begin, to.row_scales() + rows.end);
  for (Index row = rows.begin; row < rows.end; ++row) to.row_scales()[row] *= 1 / largest;
  for (Index i = 0; i < groups.size(); ++i) to.column_scales()[first + i] *= sizes[i] * largest;
  return true;
}

void quantize_b(const Panels& b, Span rows, Span columns, const QuantizedB& to, Index first,
                Buffer& scratch) {
  first = round_down(first, kColumnGroup);
  to.worst_column() = {};
  bool usable = true;
  if (kInt16Parts == 1 && to.scheme == QuantScheme::kInt16) {
    const Span groups = widen(columns, kColumnGroup);
    with_packed_type(b.type, [&](auto type) HWY_ATTR {
      for (Index i = 0; i < groups.size(); i += kColumnGroup)
        quantize_int16<type>(b, rows, groups.begin + i, to, first + i);
    });
    usable = to.role == Role::kKeys || !has_faint_row(to, rows, first, columns.size());
  } else {
    usable = quantize_smoothed(b, rows, columns, to, first, scratch);
  }
  if (!usable) to.worst_column().scale = std::numeric_limits<float>::quiet_NaN();
}

#else

// NOLINTNEXTLINE(*-named-parameter): never called
void quantize_b(const Panels&, Span, Span, const QuantizedB&, Index, Buffer&) {}

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(quantize_b);

QuantizedB QuantizedB::layout(QuantScheme scheme, Role role, Index depth, Index width) {
  QuantizedB b{scheme, role};
  b.words = Panels::layout(Type::kF32, divide_up(depth, b.rows_per_word()), width, for_onednn(scheme));
  return b;
}

void quantize_b(const Panels& b, Span rows, Span columns, const QuantizedB& to, Index first,
                Buffer& scratch) {
  HWY_DYNAMIC_DISPATCH(quantize_b)(b, rows, columns, to, first, scratch);
  if (for_onednn(to.scheme)) to.words.zero_padding();
}

}  // namespace polyrope::kernels
#endif
