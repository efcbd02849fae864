// Covers a product's result with patches that stay in registers. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_PATCHES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_PATCHES_INL_H
#undef POLYROPE_KERNELS_PATCHES_INL_H
#else
#define POLYROPE_KERNELS_PATCHES_INL_H
#endif

#include "kernels/product.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// The next strip of b, which this strip's patches fetch evenly, so that memory is never idle.
struct Lookahead {
  const std::byte* at;
  /// One patch's share of two rows, in bytes.
  Index step;
};

/// Picks the kernel's patches of the given size, counting down from the largest.
template <class Kernel, int kRows = Kernel::kPatchRows, int kVectors = Kernel::patch_vectors(kRows)>
constexpr auto patches_of(Index rows, Index vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return patches_of<Kernel, kRows - 1>(rows, vectors);
  }
  if constexpr (kVectors > kColumnGroup / kLanes || (kVectors > 1 && !Kernel::kWholeGroups)) {
    if (vectors < kVectors) return patches_of<Kernel, kRows, kVectors - 1>(rows, vectors);
  }
  return &Kernel::template multiply<kRows, kVectors>;
}

/// Goes through b in strips of columns. `Kernel::multiply<rows, vectors>(p, rows, column, lookahead,
/// extra...)` does the patches of that size that cover `rows`, from `column` on.
template <class Kernel, class... Extra>
void cover_with_patches(const Product& p, const Extra&... extra) {
  // Rows are dealt evenly to patches: eight are 4 + 4, not 6 + 2.
  const Index patches = divide_up(p.a.count, Kernel::kPatchRows);
  const Index height = divide_up(p.a.count, patches);
  const Index tall_rows = (p.a.count - patches * (height - 1)) * height;
  const Index strip_width = Kernel::patch_vectors(height) * kLanes;

  // The lookahead runs through b as it lies in memory, one strip's panels ahead, and then on to p.next.
  const Index lead = round_up(strip_width, p.b.panel_width);
  const Index first_row = round_down(p.live.begin, 2);
  const Index end = round_up(p.columns.end, p.b.panel_width);
  const Index size = size_of(p.b.type);
  for_each_piece(p.columns, strip_width, [&](Span strip) HWY_ATTR {
    const Index vectors = divide_up(strip.size(), kLanes);
    const Index ahead = strip.begin + lead;
    const std::byte* start = ahead < end || !p.next ? p.b.data + p.b.row_offset(first_row) : p.next;
    const Index columns_on = ahead < end ? ahead : (p.next ? ahead - end : strip.begin);
    Lookahead lookahead{.at = start + columns_on * p.b.panel_depth * size,
                        .step = 2 * vectors * kLanes * size / patches};
    patches_of<Kernel>(height, vectors)(p, {0, tall_rows}, strip.begin, lookahead, extra...);
    if (tall_rows == p.a.count) return;
    patches_of<Kernel>(height - 1, vectors)(p, {tall_rows, p.a.count}, strip.begin, lookahead, extra...);
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
