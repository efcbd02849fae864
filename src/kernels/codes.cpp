#include "kernels/codes.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/onednn.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/codes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/length-inl.h"
#include "kernels/panels-inl.h"
#include "kernels/x86-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_X86

constexpr int kGroupVectors = kColumnGroup / kLanes;

HWY_INLINE void store_words(IntegerVector words, const Panels& to, std::byte* top, Index row) {
  hn::StoreU(words, Integers(), reinterpret_cast<std::int32_t*>(top) + row * to.panel_width);
}

/// One column group of b, from `column` on, into the one from `first` on.
template <Type kType>
HWY_FLATTEN void encode_int16(const Panels& b, const Span rows, Index column, const Codes& to, Index first) {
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

  Length lengths[kGroupVectors][2];
  for_each_pair([&](Index, int v, Vector upper, Vector lower) HWY_ATTR {
    lengths[v][0].add(upper);
    lengths[v][1].add(lower);
  });
  Vector inverses[kGroupVectors];
  for (int v = 0; v < kGroupVectors; ++v) {
    lengths[v][0].add(lengths[v][1]);
    const Vector steps = lengths[v][0].step(rows.size(), kInt16Limits);
    store(steps, d, to.steps() + first + v * kLanes);
    inverses[v] = hn::Div(hn::Set(d, 1.0F), steps);
  }
  const Panels words = to.words;
  std::byte* top = words.element(0, first);
  for_each_pair([&](Index pair, int v, Vector upper, Vector lower) HWY_ATTR {
    // Adding this leaves the rounded value in the low half of the word.
    const auto coded = [&](Vector x) HWY_ATTR {
      return hn::BitCast(Integers(), hn::MulAdd(x, inverses[v], hn::Set(d, 0x1.8p23F)));
    };
    const hn::Repartition<std::int16_t, Floats> halves;
    const auto both =
        hn::OddEven(hn::BitCast(halves, hn::ShiftLeft<16>(coded(lower))), hn::BitCast(halves, coded(upper)));
    store_words(hn::BitCast(Integers(), both), words, top + v * kLanes * 4, pair);
  });
}

/// Whether some row's int16 codes, in the column group from `first` on, are all far below the usual one. Only
/// `columns` of them count: padding holds whatever was there before.
bool has_faint_row(const Codes& codes, Span rows, Index first, Index columns) {
  constexpr float kFaint = 1.0F / 8;
  const hn::Repartition<std::int16_t, Floats> halves;
  const auto limit = hn::Set(halves, static_cast<std::int16_t>(kFaint * kInt16Limits.length /
                                                               std::sqrt(static_cast<float>(rows.size()))));
  const auto* pair = reinterpret_cast<const std::int16_t*>(codes.words.element(rows.begin / 2, first));
  for (Index row = round_down(rows.begin, 2); row < rows.end; row += 2, pair += 2 * codes.words.panel_width) {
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

/// Divides each column of f32 rows by its usual size, which goes to `sizes`. Each row counts alike, however
/// large.
void balance_columns(const Rows rows, Index live_columns, float* sizes) {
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

/// Takes a middle and a scale out of each of up to kLanes rows, whose dead parts first copy a live element.
/// False unless they are finite.
bool balance_rows(const Rows rows, Span live, Role role, float* middles, float* scales) {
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
  const Vector middle = role == Role::kKeys ? mean : hn::Zero(d);
  const Vector reach =
      hn::Max(hn::Sub(highs.maxima(rows.count), middle), hn::Add(lows.maxima(rows.count), middle));
  const Vector scale =
      hn::Max(role == Role::kKeys ? hn::Sqrt(reach) : reach, hn::Set(d, std::numeric_limits<float>::min()));
  hn::BlendedStore(middle, hn::FirstN(d, rows.count), d, middles);
  hn::BlendedStore(scale, hn::FirstN(d, rows.count), d, scales);

  HWY_ALIGN float inverses[kLanes];
  store(hn::Div(hn::Set(d, 1.0F), scale), d, inverses);
  for (Index index = 0; index < rows.count; ++index) {
    float* row = rows.row<float>(index);
    const Vector shift = hn::Set(d, middles[index]), inverse = hn::Set(d, inverses[index]);
    for (Index i = 0; i < rows.width; i += kLanes)
      store(hn::Mul(hn::Sub(load(d, row + i), shift), inverse), d, row + i);
  }
  return hn::AllTrue(d, hn::IsFinite(mean));
}

/// One vector of columns of the balanced rows, which begin on a chunk and fill whole words.
HWY_FLATTEN void encode_int8(const float* top, Index stride, Span rows, const Codes& to, Index first) {
  const Floats d;
  const bool bounded = to.coding == Coding::kInt8;
  Length longest;
  Vector squares = hn::Zero(d);
  for_each_piece({0, rows.size()}, kChunk, [&](Span chunk) HWY_ATTR {
    Length halves[2];
    for (Index row = chunk.begin; row < chunk.end; row += 4) {
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) halves[i / 2].add(load(d, top + (row + i) * stride));
    }
    for (const Length& half : halves) longest.cover(half);
    squares = hn::Add(squares, hn::Add(halves[0].squares, halves[1].squares));
  });
  const bool saturates = bounded || (to.coding == Coding::kOneDnnInt8 && !has_packed_matmul(Type::kInt8));
  const Vector steps = longest.step(kChunk / 2, {.element = saturates ? 63.0F : 127.0F,
                                                 .length = bounded ? kHalfChunkLengthOfB : kAnyLength});
  store(steps, d, to.steps() + first);
  Codes::Coarseness& worst = to.coarseness();
  worst = {.step = std::max(worst.step, hn::GetLane(hn::MaxOfLanes(d, steps))),
           .squares = std::max(worst.squares, hn::GetLane(hn::MaxOfLanes(d, squares)))};

  const Vector inverse = hn::Div(hn::Set(d, 1.0F), steps);
  const Panels words = to.words;
  std::byte* codes = words.element(0, first);
  const IntegerVector ones = hn::Set(Integers(), 0x01010101), lowest = hn::Set(Integers(), 0xFF);
  IntegerVector total = hn::Zero(Integers());
  for_each_piece(rows, kChunk, [&](Span chunk) HWY_ATTR {
    IntegerVector sums = hn::Zero(Integers());
    for (Index row = chunk.begin; row < chunk.end; row += 4) {
      IntegerVector word = hn::Zero(Integers());
      HWY_UNROLL(4)
      for (int i = 3; i >= 0; --i) {
        const IntegerVector code = nearest(hn::Mul(load(d, top + (row + i - rows.begin) * stride), inverse));
        word = hn::Or(hn::ShiftLeft<8>(word), hn::And(code, lowest));
      }
      store_words(word, words, codes, row / 4);
      sums = add_halves(sums, dot_int8(ones, word));
    }
    const hn::Repartition<std::int16_t, Floats> halves;
    const auto lowered = hn::Mul(hn::BitCast(halves, sums), hn::Set(halves, -128));
    hn::StoreU(hn::BitCast(Integers(), lowered), Integers(),
               to.starts() + chunk.begin / kChunk * to.columns() + first);
    total = hn::Add(total, dot_int16(sums, hn::BitCast(Integers(), hn::Set(halves, -128))));
  });
  if (!bounded) hn::StoreU(total, Integers(), to.starts() + first);
}

/// False if b is not finite. Values begin at their first column.
bool encode_balanced(const Panels& b, Span rows, Span columns, const Codes& to, Index first,
                     Buffer& scratch) {
  const Span groups = widen(columns, kColumnGroup);
  // An odd count of cache lines, so that a column spreads over the cache's sets.
  const Index stride = groups.size() | kColumnGroup;
  const Span words{round_down(rows.begin, kChunk), round_up(rows.end, 4)};
  auto* balanced = scratch.reserve<float>(words.size() * stride);
  const auto row_at = [&](Index row) { return balanced + (row - words.begin) * stride; };
  std::fill(balanced, row_at(rows.begin), 0.0F);
  std::fill(row_at(rows.end), row_at(words.end), 0.0F);
  const Rows live{row_at(rows.begin), Type::kF32, rows.size(), groups.size(), stride};
  read_rows(b, rows, groups, live);

  float sizes[kMaxSide];
  if (to.role == Role::kValues) balance_columns(live, columns.size(), sizes);
  std::fill(to.scales(), to.middles() + to.chunks() * kChunk, 0.0F);
  for (Index row = rows.begin; row < rows.end; row += kLanes) {
    const Span batch = moved({row, std::min(row + kLanes, rows.end)}, -rows.begin);
    if (!balance_rows(live.rows(batch), moved(columns, -groups.begin), to.role, to.middles() + row,
                      to.scales() + row))
      return false;
  }
  for (Index i = 0; i < groups.size(); i += kLanes) encode_int8(balanced + i, stride, words, to, first + i);
  if (to.role == Role::kKeys) return true;

  // Scales of at most 1 keep the squares of scaled weights within f32.
  const float largest = *std::max_element(to.scales() + rows.begin, to.scales() + rows.end);
  for (Index row = rows.begin; row < rows.end; ++row) to.scales()[row] *= 1 / largest;
  for (Index i = 0; i < groups.size(); ++i) to.steps()[first + i] *= sizes[i] * largest;
  return true;
}

void encode(const Panels& b, Span rows, Span columns, const Codes& to, Index first, Buffer& scratch) {
  first = round_down(first, kColumnGroup);
  to.coarseness() = {};
  bool usable = true;
  if (to.coding == Coding::kInt16) {
    const Span groups = widen(columns, kColumnGroup);
    with_packed_type(b.type, [&](auto type) HWY_ATTR {
      for (Index i = 0; i < groups.size(); i += kColumnGroup)
        encode_int16<type>(b, rows, groups.begin + i, to, first + i);
    });
    usable = to.role == Role::kKeys || !has_faint_row(to, rows, first, columns.size());
  } else {
    usable = encode_balanced(b, rows, columns, to, first, scratch);
  }
  if (!usable) to.coarseness().step = std::numeric_limits<float>::quiet_NaN();
}

bool has_integer_lanes() { return true; }

#else

void encode(const Panels&, Span, Span, const Codes&, Index, Buffer&) {
}  // NOLINT(*-named-parameter): never called

bool has_integer_lanes() { return false; }

#endif

bool has_vnni_lanes() { return has_integer_lanes() && kLanes == 16 && allows_vnni(); }

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(has_integer_lanes);
HWY_EXPORT(has_vnni_lanes);
HWY_EXPORT(encode);

bool has_integer_lanes() { return HWY_DYNAMIC_DISPATCH(has_integer_lanes)(); }

bool has_vnni_lanes() { return HWY_DYNAMIC_DISPATCH(has_vnni_lanes)(); }

Codes Codes::layout(Coding coding, Role role, Index depth, Index width) {
  Codes codes{coding, role};
  codes.words = Panels::layout(Type::kF32, divide_up(depth, codes.rows_per_word()), width,
                               coding == Coding::kOneDnnInt8);
  return codes;
}

void encode(const Panels& b, Span rows, Span columns, const Codes& to, Index first, Buffer& scratch) {
  HWY_DYNAMIC_DISPATCH(encode)(b, rows, columns, to, first, scratch);
}

}  // namespace polyrope::kernels
#endif
