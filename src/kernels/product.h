#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/coded_rows.h"
#include "kernels/panels.h"
#include "kernels/rows.h"
#include "kernels/upcoming.h"

namespace polyrope::kernels {

class CodeSlot;

/// c = a b, or c += a b, for a part of a packed matrix b.
struct Product {
  /// Dense. Its columns meet the rows `depth` of b.
  ConstRows a;
  Panels b;
  Span depth;
  /// Within `depth`. The other rows of b count as zero, whatever they hold, and so must their columns of a.
  Span live;
  /// Of b. They begin on a column group.
  Span columns;
  /// f32 and dense, with the columns rounded up to a group.
  Rows c;
  bool accumulate = false;
  Role role = Role::kKeys;
  /// Whether zeros in a hide live rows of b from rows of c. Only int8 then lets them leave a trace.
  bool hides_rows = false;
  /// The error that int8 may be expected to leave in an element of c.
  float tolerance = std::numeric_limits<float>::infinity();
  /// For a method that codes in int16: a's codes, if they are at hand.
  std::optional<CodedRows> coded_a;
  /// Where b's codes are kept, if other products share them.
  CodeSlot* slot = nullptr;
  /// What the caller reads next, to fetch meanwhile.
  const std::byte* next = nullptr;
  const CodeSlot* next_slot = nullptr;
  Upcoming* upcoming = nullptr;
};

/// Deals column groups evenly to strips of at most `widest` columns: five are 3 + 2, not 4 + 1.
inline Index strip_width(Index columns, Index widest) {
  return std::min(widest, round_up(divide_up(columns, divide_up(columns, widest)), kColumnGroup));
}

/// The product in Highway. `a` is f32; b is of any type, and is widened in registers as it is read.
void multiply_in_lanes(const Product& product);

}  // namespace polyrope::kernels
