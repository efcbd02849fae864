#include "kernels/rerotate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rerotate.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm/microtiles-inl.h"
#include "kernels/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// key = stored x scale + offset for each row, where the offset includes the centre. Only int8 has scales.
struct RowScales {
  RowScales(const Panels& keys, const float* centre) : plain(keys.type != Type::kInt8 && centre == nullptr) {
    for (Index row = 0; row < keys.depth && !plain; ++row) offsets[row] = centre ? centre[row] : 0;
    for (Index row = 0; row < keys.depth && keys.type == Type::kInt8; ++row) {
      const auto range = std::bit_cast<std::uint32_t>(keys.quantizations()[row]);
      scales[row] = std::bit_cast<float>(range << 16) * 0x1p-24F;  // see read()
      offsets[row] += std::bit_cast<float>(range & 0xFFFF0000U);
    }
  }

  bool plain;
  float scales[kMaxSide];
  float offsets[kMaxSide];
};

/// Reads every row of `kVectors` vectors of adjacent keys, with the centre added and the pairs rotated.
template <Type kType, int kVectors>
class RerotatingReader {
 public:
  HWY_INLINE RerotatingReader(const Panels& keys, Index column, const RerotationArgs& rerotation,
                              const RowScales& rows)
      : row_bytes_(keys.panel_width * size_of(kType)),
        cos_sin_(rerotation.cos_sin, rerotation.first_row, column - rerotation.first_column),
        pairs_(rerotation.pairs),
        unpaired_(rerotation.unpaired),
        rows_(rows) {
    for (int v = 0; v < kVectors; ++v) tops_[v] = keys.element(0, column + v * kLanes);
  }

  /// Calls `take(row, vectors)` for each row.
  template <class Take>
  HWY_INLINE void for_each_row(Lookahead& lookahead, const Take& take) const {
    constexpr Index kPairBytes = 2 * kVectors * kLanes * size_of(kType);
    PanelReader<Type::kF32, kVectors> cos_sin = cos_sin_;
    Vector first[kVectors], second[kVectors];
    for (const RowPair pair : pairs_) {
      lookahead.fetch<kPairBytes>();
      read(pair.first, first);
      read(pair.second, second);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        const Vector cos = cos_sin.template read<0>(v), sin = cos_sin.template read<1>(v), x = first[v];
        first[v] = hn::NegMulAdd(second[v], sin, hn::Mul(x, cos));
        second[v] = hn::MulAdd(second[v], cos, hn::Mul(x, sin));
      }
      take(pair.first, first);
      take(pair.second, second);
      cos_sin.next_pair();
    }
    for (const int row : unpaired_) {
      if (row % 2 == 0) lookahead.fetch<kPairBytes>();
      read(row, first);
      take(row, first);
    }
  }

 private:
  HWY_INLINE void read(int row, Vector (&to)[kVectors]) const {
    const Floats d;
    const Index zipped_row = kType == Type::kF32 || kType == Type::kF16 ? row : row & ~1;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const std::byte* from = tops_[v] + zipped_row * row_bytes_;
      if constexpr (kType == Type::kInt8) {
        // One shift isolates the row's byte, at the top of each word. Its scale takes the 2^24 out again.
        const auto* bytes = reinterpret_cast<const std::uint16_t*>(from + (row & 1));
        const auto words = hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<std::uint16_t, Floats>(), bytes));
        const auto stored = hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftLeft<24>(words));
        to[v] = hn::MulAdd(hn::ConvertTo(d, stored), hn::Set(d, rows_.scales[row]),
                           hn::Set(d, rows_.offsets[row]));
      } else {
        if constexpr (kType == Type::kBf16) {
          const auto words = hn::LoadU(Words(), reinterpret_cast<const std::uint32_t*>(from));
          to[v] = (row & 1) == 0 ? low_bf16(words) : high_bf16(words);
        } else {
          to[v] =
              load(d, reinterpret_cast<const std::conditional_t<kType == Type::kF16, F16Bits, float>*>(from));
        }
        if (!rows_.plain) to[v] = hn::Add(to[v], hn::Set(d, rows_.offsets[row]));
      }
    }
  }

  const std::byte* tops_[kVectors];
  const Index row_bytes_;
  const PanelReader<Type::kF32, kVectors> cos_sin_;
  const std::span<const RowPair> pairs_;
  const std::span<const int> unpaired_;
  const RowScales& rows_;
};

template <Type kType>
struct RerotatingKernel {
  // Beside the sums, the registers must hold both rows of a pair.
  static constexpr int kTileRows = 4;
  static constexpr bool kWholeGroups = true;
  static constexpr bool kNarrowStrips = false;
  static constexpr Index kStepRows = 2;
  static constexpr int tile_vectors(Index rows) { return kRegisters == 32 || rows == 1 ? 4 : 2; }

  template <int kRows, int kVectors>
  static void multiply(const GemmArgs& p, Span rows, Index column, Lookahead& shared_lookahead,
                       const RowScales& scales) {
    const RerotatingReader<kType, kVectors> keys(p.b, column, *p.rerotation, scales);
    const Index stride = p.a.stride;
    Lookahead lookahead = shared_lookahead;
    for (Index top = rows.begin; top < rows.end; top += kRows) {
      const auto* a = static_cast<const float*>(p.a.at(top));
      Vector sums[kRows * kVectors];
      HWY_UNROLL(16)
      for (Vector& sum : sums) sum = hn::Zero(Floats());
      keys.for_each_row(lookahead, [&](int row, const Vector* lanes) HWY_ATTR {
        HWY_UNROLL(16)
        for (int i = 0; i < kRows * kVectors; ++i) {
          sums[i] =
              hn::MulAdd(hn::Set(Floats(), a[i / kVectors * stride + row]), lanes[i % kVectors], sums[i]);
        }
      });
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * kVectors; ++i) {
        store(sums[i], Floats(),
              p.c.row<float>(top + i / kVectors) + column - p.columns.begin + i % kVectors * kLanes);
      }
    }
    shared_lookahead = lookahead;
  }
};

void rerotating_gemm(const GemmArgs& args) {
  const RowScales scales(args.b, args.rerotation->centre);
  with_packed_type(args.b.type,
                   [&](auto type) HWY_ATTR { cover_with_microtiles<RerotatingKernel<type>>(args, scales); });
}

void rerotate_keys(const Panels& from, Span columns, const RerotationArgs& rerotation, const Panels& to) {
  constexpr int kVectors = std::min<Index>(kColumnGroup / kLanes, 2);
  const RowScales scales(from, rerotation.centre);
  with_packed_type(from.type, [&](auto type) HWY_ATTR {
    for (Index column = columns.begin; column < columns.end; column += kVectors * kLanes) {
      auto* top = reinterpret_cast<float*>(to.element(0, column));
      const Index column_bytes = from.panel_depth * size_of(type);
      Lookahead next_panel(from.data + (column + from.panel_width) * column_bytes, 1, from.depth / 2,
                           2 * kVectors * kLanes * size_of(type));
      RerotatingReader<type, kVectors>(from, column, rerotation, scales)
          .for_each_row(next_panel, [&](int row, const Vector* lanes) HWY_ATTR {
            const Vector centre = hn::Set(Floats(), rerotation.centre ? rerotation.centre[row] : 0);
            for (int v = 0; v < kVectors; ++v) {
              store(hn::Sub(lanes[v], centre), Floats(), top + row * to.panel_width + v * kLanes);
            }
          });
    }
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(rerotate_keys);
HWY_EXPORT(rerotating_gemm);

void rerotate_keys(const Panels& from, Span columns, const RerotationArgs& rerotation, const Panels& to) {
  HWY_DYNAMIC_DISPATCH(rerotate_keys)(from, columns, rerotation, to);
}

void rerotating_gemm(const GemmArgs& args) { HWY_DYNAMIC_DISPATCH(rerotating_gemm)(args); }

}  // namespace polyrope::kernels
#endif
