#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/panels.h"
#include "kernels/quant/quant_cache.h"
#include "kernels/quant/quantized_a.h"
#include "kernels/rerotate.h"
#include "kernels/row_prefetcher.h"

namespace polyrope::kernels {

struct QuantizedWeights;

/// Keys or values of several heads, where the caller holds them.
struct UnpackedRows {
  /// How far ahead a product prefetches.
  static constexpr Index kAhead = 16;
  /// The most rows of a for each head. With more, packing b costs less than it gains.
  static constexpr Index kMostRows = 16;

  /// The address of each token's first head, and then kAhead more, of what the caller reads next.
  const std::byte* const* tokens = nullptr;
  Index heads = 1;
  /// In bytes.
  Index head_stride = 0;
  /// The rows of a take turns at the heads, this many at a time.
  Index group = 1;
};

/// One matrix product, c = a b or c += a b, over a part of a packed matrix b.
struct GemmArgs {
  /// Dense. Its columns meet the rows `depth` of b.
  ConstRows a;
  Panels b;
  Span depth;
  /// The rows within `depth` that hold data. The others count as zero whatever they hold, and their columns
  /// of a must be zero.
  Span live;
  /// The columns of b. They begin on a column group.
  Span columns;
  /// f32 and dense, with the columns rounded up to a group.
  Rows c;
  bool accumulate = false;

  Role role = Role::kKeys;
  /// Whether a mask has put zeros in a to hide live rows of b. int16 then declines, since a hidden row would
  /// change its column's scale, and so the last bits of the result.
  bool masked = false;
  /// int8 declines if it expects a larger error than this in an element of c.
  float tolerance = std::numeric_limits<float>::infinity();
  /// a in QuantScheme::kInt16, if the caller has it already.
  std::optional<QuantizedA> quantized_a;
  /// Where b is quantized once, if other products share it.
  QuantCache* b_cache = nullptr;
  /// In place of b, for a kernel on bytes. It comes with quantized_a.
  const QuantizedWeights* weights = nullptr;
  /// If set, b holds keys that are rotated as they are read.
  const RerotationArgs* rerotation = nullptr;
  /// If it has tokens, they are the columns (keys) or rows (values) of b, which gives only their type.
  UnpackedRows b_rows;

  /// What the caller reads next, to be prefetched meanwhile.
  const std::byte* next = nullptr;
  const QuantCache* next_cache = nullptr;
  RowPrefetcher* prefetcher = nullptr;
};

/// Deals column groups evenly to strips of at most `widest` columns: five are 3 + 2, not 4 + 1.
inline Index strip_width(Index columns, Index widest) {
  return std::min(widest, round_up(divide_up(columns, divide_up(columns, widest)), kColumnGroup));
}

}  // namespace polyrope::kernels
