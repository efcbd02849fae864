// Covers a product's result with microtiles, the blocks of c that stay in registers. Highway includes this
// once for each target.
#if defined(POLYROPE_KERNELS_MICROTILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_MICROTILES_INL_H
#undef POLYROPE_KERNELS_MICROTILES_INL_H
#else
#define POLYROPE_KERNELS_MICROTILES_INL_H
#endif

#include <hwy/cache_control.h>

#include "kernels/gemm/args.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Prefetches the next strip of b, spread evenly over this strip's microtiles so that memory is never idle.
/// With few microtiles, as in decode, it runs several streams: a core draws up to 30% more from those than
/// from one.
class Lookahead {
 public:
  /// Each of the `microtiles` calls fetch() `steps` times, once for every `step_bytes` that it reads.
  Lookahead(const std::byte* strip, Index microtiles, Index steps, Index step_bytes) : at_(strip) {
    constexpr Index kFewMicrotiles = 3;
    const Index streams = microtiles <= kFewMicrotiles ? divide_up(step_bytes, kCacheLine) : 1;
    apart_ = streams > 1 ? steps * step_bytes / streams : 0;
    advance_ = std::min(divide_up(step_bytes, streams * microtiles), kCacheLine);
  }

  /// Fetches a line from each stream. A kernel whose b is in the caches anyway may ask for fewer bytes.
  template <Index kStepBytes>
  HWY_INLINE void fetch() {
    hwy::Prefetch(at_);
    if (HWY_UNLIKELY(apart_ != 0)) {
      constexpr Index kLines = divide_up(kStepBytes, kCacheLine);
      HWY_UNROLL(16)
      for (Index line = 1; line < kLines; ++line) hwy::Prefetch(at_ + line * apart_);
    }
    at_ += advance_;
  }

 private:
  const std::byte* at_;
  Index apart_;
  Index advance_;
};

/// Picks the kernel's microtiles of the given size, counting down from the largest.
template <class Kernel, int kRows = Kernel::kTileRows, int kVectors = Kernel::tile_vectors(kRows)>
constexpr auto microtile_of(Index rows, Index vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return microtile_of<Kernel, kRows - 1>(rows, vectors);
  }
  if constexpr (kVectors > kColumnGroup / kLanes || (kVectors > 1 && !Kernel::kWholeGroups)) {
    if (vectors < kVectors) return microtile_of<Kernel, kRows, kVectors - 1>(rows, vectors);
  }
  return &Kernel::template multiply<kRows, kVectors>;
}

/// Goes through b in strips of columns. `Kernel::multiply<rows, vectors>(p, rows, column, lookahead,
/// extra...)` does the microtiles of that size that cover `rows`, from `column` on. It fetches once for
/// `Kernel::kStepRows` of b.
template <class Kernel, class... Extra>
void cover_with_microtiles(const GemmArgs& p, const Extra&... extra) {
  // Rows are dealt evenly to microtiles: eight are 4 + 4, not 6 + 2.
  const Index microtiles = divide_up(p.a.count, Kernel::kTileRows);
  const Index height = divide_up(p.a.count, microtiles);
  const Index tall_rows = (p.a.count - microtiles * (height - 1)) * height;
  const Index width = strip_width(p.columns.size(), Kernel::tile_vectors(height) * kLanes);

  // The lookahead runs through b as it lies in memory, one strip's panels ahead, and then on to p.next.
  const Index lead = round_up(width, p.b.panel_width);
  const Index first_row = round_down(p.live.begin, 2);
  const Index end = round_up(p.columns.end, p.b.panel_width);
  const Index size = size_of(p.b.type);
  const Index steps = divide_up(p.live.size(), Kernel::kStepRows);
  // In decode, one narrow strip is too short a lead to hide the wait for memory, so all of p.next is fetched.
  const bool fetches_next = Kernel::kNarrowStrips && microtiles == 1 && p.next != nullptr;
  Lookahead lookahead(p.next, 1, steps * divide_up(p.columns.size(), width),
                      Kernel::kStepRows * width * size);
  for_each_piece(p.columns, width, [&](Span strip) HWY_ATTR {
    const Index vectors = divide_up(strip.size(), kLanes);
    const Index ahead = strip.begin + lead;
    const std::byte* start = ahead < end || !p.next ? p.b.data + p.b.row_offset(first_row) : p.next;
    const Index columns_on = ahead < end ? ahead : (p.next ? ahead - end : strip.begin);
    if (!fetches_next) {
      lookahead = Lookahead(start + columns_on * p.b.panel_depth * size, microtiles, steps,
                            Kernel::kStepRows * vectors * kLanes * size);
    }
    microtile_of<Kernel>(height, vectors)(p, {0, tall_rows}, strip.begin, lookahead, extra...);
    if (tall_rows == p.a.count) return;
    microtile_of<Kernel>(height - 1, vectors)(p, {tall_rows, p.a.count}, strip.begin, lookahead, extra...);
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
