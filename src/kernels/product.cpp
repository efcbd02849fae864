#include "kernels/product.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

// A patch of c stays in registers while b is read: 6 rows of 2 vectors out of 16 registers, or of 4 out
// of 32. One or two rows always take 4 vectors, or the multiply-adds would wait for each other.
constexpr int kPatchRows = 6;
constexpr int kMaxVectors = 4;
constexpr int patch_vectors(Index rows) { return kLanes >= 16 || rows <= 2 ? kMaxVectors : 2; }

/// Fetches the next panel evenly while this one is multiplied, so that memory is never idle.
struct Lookahead {
  const std::byte* at;
  Index step;
};

template <Type kType, int kRows, int kVectors>
HWY_NOINLINE void multiply_patch(const Product& p, Index row, Index column, Lookahead& lookahead) {
  const Floats d;
  Vector sums[kRows][kVectors];
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  PanelReader<kType> b(p.b, p.live.begin, column);
  const Index stride = p.a.stride;
  const float* a = static_cast<const float*>(p.a.data) + row * stride + (p.live.begin - p.depth.begin);
  const auto add_row = [&]<int kRow>() HWY_ATTR {
    Vector lanes[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) lanes[v] = b.template read<kRow>(v * kLanes);
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      const Vector factor = hn::Set(d, a[r * stride]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, lanes[v], sums[r][v]);
    }
    ++a;
  };

  Index left = p.live.size();
  if (p.live.begin % 2 == 1) {
    add_row.template operator()<1>();
    b.next_pair();
    --left;
  }
  constexpr Index kLines = divide_up(2 * kVectors * kLanes * size_of(kType), kCacheLine);
  const std::byte* ahead = lookahead.at;
  const Index step = lookahead.step;
  for (; left >= 2; left -= 2, ahead += step) {
    HWY_UNROLL(8)
    for (Index line = 0; line < kLines; ++line) hwy::Prefetch(ahead + line * kCacheLine);
    add_row.template operator()<0>();
    add_row.template operator()<1>();
    b.next_pair();
  }
  if (left == 1) add_row.template operator()<0>();
  lookahead.at = ahead;

  float* c = static_cast<float*>(p.c.data) + row * p.c.stride + (column - p.columns.begin);
  const Index c_stride = p.c.stride;
  const bool accumulate = p.accumulate;
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = c + i / kVectors * c_stride + i % kVectors * kLanes;
    const Vector sum = sums[i / kVectors][i % kVectors];
    store(accumulate ? hn::Add(sum, load(d, to)) : sum, d, to);
  }
}

/// Picks the patch with the given sizes, counting down from the largest.
template <Type kType, int kRows = kPatchRows, int kVectors = patch_vectors(kRows)>
constexpr auto patch_of(Index rows, Index vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return patch_of<kType, kRows - 1>(rows, vectors);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return patch_of<kType, kRows, kVectors - 1>(rows, vectors);
  }
  return &multiply_patch<kType, kRows, kVectors>;
}

template <Type kType>
void multiply_as(const Product& p) {
  // Rows are dealt evenly to patches: eight are 4 + 4, not 6 + 2.
  const Index patches = divide_up(p.a.count, kPatchRows);
  const Index short_rows = p.a.count / patches;
  const Index tall_patches = p.a.count % patches;
  const Index strip_width = patch_vectors(divide_up(p.a.count, patches)) * kLanes;

  for_each_piece(widen(p.columns, p.b.panel_width), p.b.panel_width, [&](Span panel) HWY_ATTR {
    const bool last = panel.end >= p.columns.end;
    const std::byte* here = p.b.element(round_down(p.live.begin, 2), panel.begin);
    Lookahead lookahead{.at = last ? (p.next ? p.next : here) : here + p.b.panel_bytes()};
    for_each_piece(clamp(p.columns, panel), strip_width, [&](Span strip) HWY_ATTR {
      const Index vectors = divide_up(strip.size(), kLanes);
      lookahead.step = 2 * vectors * kLanes * size_of(kType) / patches;
      const auto tall = patch_of<kType>(short_rows + 1, vectors);
      const auto rest = patch_of<kType>(short_rows, vectors);
      for (Index patch = 0, row = 0; patch < patches; ++patch) {
        (patch < tall_patches ? tall : rest)(p, row, strip.begin, lookahead);
        row += short_rows + (patch < tall_patches ? 1 : 0);
      }
    });
  });
}

void multiply_in_lanes(const Product& product) {
  with_packed_type(product.b.type, [&](auto type) HWY_ATTR { multiply_as<type>(product); });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(multiply_in_lanes);

void multiply_in_lanes(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_in_lanes)(product); }

}  // namespace polyrope::kernels
#endif
