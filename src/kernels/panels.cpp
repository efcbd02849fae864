#include "kernels/panels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/cpu_features.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/panels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Calls `step(tag, column, to)` for the vectors of one row, with the place of each in its panel.
template <class Step>
HWY_INLINE void for_each_packed_vector(const Panels& panels, Index row, Index width, const Step& step) {
  const Index panel_width = panels.panel_width;
  const Index panel_bytes = panels.panel_bytes();
  const Index column_bytes = panels.column_bytes();
  std::byte* to = panels.data + panels.row_offset(row);
  for (Index column = 0; column < width; column += panel_width, to += panel_bytes) {
    for_each_vector(std::min(panel_width, width - column),
                    [&](auto d, Index i) HWY_ATTR { step(d, column + i, to + i * column_bytes); });
  }
}

/// Writes rows of any type into f32 panels.
void spread_rows(ConstRows from, const Panels panels, Index first) {
  with_element(from.type, [&]<class T>(T) HWY_ATTR {
    for (Index row = 0; row < from.count; ++row) {
      const T* in = static_cast<const T*>(from.at(row));
      for_each_packed_vector(panels, first + row, from.width,
                             [=](auto d, Index column, std::byte* to)
                                 HWY_ATTR { store(load(d, in + column), d, reinterpret_cast<float*>(to)); });
    }
  });
}

/// Writes bf16 rows into bf16 panels. A row without its partner leaves the other half of each word alone.
void zip_rows(ConstRows from, const Panels panels, Index first) {
  for (Index row = 0; row < from.count;) {
    const auto* in = static_cast<const std::uint16_t*>(from.at(row));
    const bool alone = (first + row) % 2 == 1 || row + 1 == from.count;
    for_each_packed_vector(
        panels, first + row, from.width, [=](auto d, Index column, std::byte* to) HWY_ATTR {
          const hn::Rebind<std::uint16_t, decltype(d)> halves;
          auto* out = reinterpret_cast<std::uint16_t*>(to);
          if (alone) {
            for (size_t lane = 0; lane < hn::Lanes(d); ++lane) out[2 * lane] = in[column + lane];
          } else {
            hn::StoreInterleaved2(hn::LoadU(halves, in + column),
                                  hn::LoadU(halves, in + from.stride + column), halves, out);
          }
        });
    row += alone ? 1 : 2;
  }
}

std::uint16_t nearest_bf16(float value) {
  const hn::CappedTag<float, 1> d;
  Bf16Bits bits{};
  store(hn::Set(d, value), d, &bits);
  return static_cast<std::uint16_t>(bits);
}

float widened_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// The smallest scale, and the offset, with which 255 integers cover the values. Both are bf16 numbers. If a
/// value is not finite the offset is NaN, so that the row does not pass for numbers.
RowQuantization covering_quantization(const float* values, Index count) {
  Vector least = hn::Set(Floats(), values[0]);
  Vector most = least;
  Vector poison = hn::Zero(Floats());
  for_each_vector(count, [&](auto d, Index i) HWY_ATTR {
    const auto cover = [&](Vector x) HWY_ATTR {
      least = hn::Min(least, x);
      most = hn::Max(most, x);
      poison = hn::Add(poison, hn::Sub(x, x));
    };
    if (hn::Lanes(d) == kLanes) return cover(load(Floats(), values + i));
    for (size_t lane = 0; lane < hn::Lanes(d); ++lane) cover(hn::Set(Floats(), values[i + lane]));
  });
  if (!hn::AllTrue(Floats(), hn::Eq(poison, poison))) {
    return {.scale = 0, .offset = nearest_bf16(std::numeric_limits<float>::quiet_NaN())};
  }
  const float low = hn::GetLane(hn::MinOfLanes(Floats(), least));
  const float high = hn::GetLane(hn::MaxOfLanes(Floats(), most));
  const std::uint16_t offset = nearest_bf16(low / 2 + high / 2);
  const float reach = std::max(high - widened_bf16(offset), widened_bf16(offset) - low);
  const float least_scale = std::max(reach / 127, std::numeric_limits<float>::min());
  const std::uint16_t scale = nearest_bf16(least_scale);
  return {static_cast<std::uint16_t>(widened_bf16(scale) < least_scale ? scale + 1 : scale), offset};
}

void quantize_rows(ConstRows from, const Panels& to, Index first) {
  for (Index row = 0; row < from.count; ++row) {
    const auto* values = static_cast<const float*>(from.at(row));
    const RowQuantization quantization = covering_quantization(values, from.width);
    to.quantizations()[first + row] = quantization;
    const float offset = widened_bf16(quantization.offset);
    const float inverse = 1 / widened_bf16(quantization.scale);
    const int shift = (first + row) % 2 == 0 ? 0 : 8;
    for_each_packed_vector(
        to, round_down(first + row, 2), from.width, [=](auto d, Index column, std::byte* place) HWY_ATTR {
          const hn::Rebind<std::int16_t, decltype(d)> pairs;
          auto* integers = reinterpret_cast<std::int16_t*>(place);
          const auto scaled =
              hn::Mul(hn::Sub(load(d, values + column), hn::Set(d, offset)), hn::Set(d, inverse));
          const auto mine = hn::ShiftLeftSame(hn::Set(pairs, 0xFF), shift);
          const auto integer =
              hn::And(mine, hn::ShiftLeftSame(hn::DemoteTo(pairs, hn::NearestInt(scaled)), shift));
          hn::StoreU(hn::Or(integer, hn::AndNot(mine, hn::LoadU(pairs, integers))), pairs, integers);
        });
  }
}

void read_rows(const Panels& from, Span rows, Span columns, Rows to) {
  with_packed_type(from.type, [&](auto type) HWY_ATTR {
    constexpr int kVectors = kColumnGroup / kLanes;
    for (Index column = columns.begin; column < columns.end; column += kColumnGroup) {
      PanelReader<type, kVectors> reader(from, rows.begin, column);
      auto* out = static_cast<float*>(to.at(0, column - columns.begin));
      for (Index row = rows.begin; row < rows.end; ++row, out += to.stride) {
        for (int v = 0; v < kVectors; ++v) {
          store(row % 2 == 0 ? reader.template read<0>(v) : reader.template read<1>(v), Floats(),
                out + v * kLanes);
        }
        if (row % 2 == 1) reader.next_pair();
      }
    }
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(spread_rows);
HWY_EXPORT(zip_rows);
HWY_EXPORT(quantize_rows);
HWY_EXPORT(read_rows);

namespace {

/// Rows are converted this many at a time, so that they stay in the first-level cache.
constexpr Index kStripRows = 16;

/// Calls `use(strip, first_row)` for strips of `from` in the given type. With `even`, a strip's width is
/// padded with a zero to an even one.
template <class Use>
void for_each_strip(ConstRows from, Type type, bool even, const Use& use) {
  const Index width = round_up(from.width, even ? 2 : 1);
  if (from.type == type && width == from.width && !(even && from.stride % 2 == 1)) return use(from, 0);
  alignas(kCacheLine) float memory[kStripRows * kMaxSide];
  for_each_piece({0, from.count}, kStripRows, [&](Span rows) {
    const Rows strip{memory, type, rows.size(), width};
    if (width != from.width) std::fill_n(memory, rows.size() * width, 0.0F);
    convert(from.rows(rows), strip);
    use(strip, rows.begin);
  });
}

/// The part of unzipped panels that lies in these rows and in these columns of one panel.
Rows part_of_panel(const Panels& panels, Span rows, Span columns) {
  return {panels.element(rows.begin, columns.begin), panels.type, rows.size(), columns.size(),
          panels.panel_width};
}

/// Calls `visit(part)` for the part of `columns` in each panel.
template <class Visit>
void for_each_panel(const Panels& panels, Span columns, const Visit& visit) {
  for_each_piece(widen(columns, panels.panel_width), panels.panel_width,
                 [&](Span panel) { visit(clamp(columns, panel)); });
}

/// Calls `visit(start, bytes)` for each stretch of padding.
template <class Visit>
void for_each_padding(const Panels& panels, const Visit& visit) {
  const Index rows = round_up(panels.depth, panels.zipped_rows());
  for (Index column = 0; column < panels.width && rows < panels.panel_depth; column += panels.panel_width) {
    visit(panels.element(rows, column), panels.row_offset(panels.panel_depth - rows));
  }
  const Index spare_columns = round_up(panels.width, panels.panel_width) - panels.width;
  if (spare_columns == 0) return;
  std::byte* top = panels.element(0, panels.width);
  for (Index row = 0; row < rows; row += panels.zipped_rows()) {
    visit(top + panels.row_offset(row), spare_columns * panels.column_bytes());
  }
}

}  // namespace

void Panels::zero_padding() const {
  for_each_padding(*this, [](std::byte* start, Index bytes) { std::memset(start, 0, bytes); });
}

bool Panels::has_zero_padding() const {
  bool zero = true;
  for_each_padding(*this, [&](const std::byte* start, Index bytes) {
    zero = zero && std::count(start, start + bytes, std::byte{0}) == bytes;
  });
  return zero;
}

Panels Panels::layout(Type type, Index depth, Index width) {
  return layout(type, depth, width, cpu_features().avx512);
}

Panels Panels::layout(Type type, Index depth, Index width, bool for_onednn) {
  if (!for_onednn || type == Type::kF16 || type == Type::kInt8)
    return {nullptr, type, depth, width, kColumnGroup, round_up(depth, 2)};
  // oneDNN wants wide panels. Of the two widest, take the one that pads less.
  Index panel_width = std::min(round_up(width, kColumnGroup), Index{64});
  if (round_up(width, 48) < round_up(width, panel_width)) panel_width = 48;
  return {nullptr, type, depth, width, panel_width, round_up(depth, type == Type::kBf16 ? 32 : 16)};
}

void write_rows(ConstRows from, const Panels& to, Index first) {
  if (to.type == Type::kF32) return HWY_DYNAMIC_DISPATCH(spread_rows)(from, to, first);
  if (to.type == Type::kF16) {
    return for_each_panel(to, {0, from.width}, [&](Span part) {
      convert(from.columns(part), part_of_panel(to, {first, first + from.count}, part));
    });
  }
  for_each_strip(from, to.type == Type::kBf16 ? Type::kBf16 : Type::kF32, false,
                 [&](ConstRows strip, Index row) {
                   if (to.type == Type::kBf16) return HWY_DYNAMIC_DISPATCH(zip_rows)(strip, to, first + row);
                   HWY_DYNAMIC_DISPATCH(quantize_rows)(strip, to, first + row);
                 });
}

void write_columns(ConstRows from, const Panels& to, Index first) {
  // Two adjacent bf16 channels are one word, both in a row of `from` and in the panel. f16 is transposed in
  // f32.
  const Index per_word = to.zipped_rows();
  const Type word_type = to.type == Type::kF16 ? Type::kF32 : to.type;
  for_each_strip(from, word_type, per_word == 2, [&](ConstRows strip, Index row) {
    const Span columns = moved({0, strip.count}, first + row);
    for_each_panel(to, columns, [&](Span part) {
      const auto transpose_to = [&](void* place, Index stride) {
        transpose_words(strip.at(part.begin - columns.begin), strip.stride / per_word, part.size(),
                        strip.width / per_word, place, stride);
      };
      if (to.type == word_type) return transpose_to(to.element(0, part.begin), to.panel_width);
      alignas(kCacheLine) float floats[kMaxSide * kColumnGroup];
      transpose_to(floats, part.size());
      convert({floats, Type::kF32, strip.width, part.size()}, part_of_panel(to, {0, strip.width}, part));
    });
  });
}

void read_rows(const Panels& from, Span rows, Span columns, Rows to) {
  HWY_DYNAMIC_DISPATCH(read_rows)(from, rows, columns, to);
}

void read_columns(const Panels& from, Span columns, Rows to) {
  alignas(kCacheLine) float memory[kMaxSide * kColumnGroup];
  for_each_piece(widen(columns, kColumnGroup), kColumnGroup, [&](Span group) {
    read_rows(from, {0, to.width}, group, {memory, Type::kF32, to.width, kColumnGroup});
    const Span part = clamp(columns, group);
    transpose_words(memory + (part.begin - group.begin), kColumnGroup, to.width, part.size(),
                    to.at(part.begin - columns.begin), to.stride);
  });
}

}  // namespace polyrope::kernels
#endif
