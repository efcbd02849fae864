#pragma once

#include <cstdint>
#include <span>

#include "attention/key_block.h"
#include "rotary/rotator.h"
#include "runtime/tensors.h"

namespace polyrope {

/// One sequence's keys and values, where the caller holds them: in two tensors, or in the pages of its own
/// cache (PagedAttention's blocks).
struct KeySource {
  /// All tokens, or page 0.
  ConstView k;
  ConstView v;
  /// Takes the keys on their way into a block.
  const Rotator& rotator;
  /// The page for each k.tokens() slots. Empty: there is only page 0, which also stands in for a hidden page
  /// of -1.
  std::span<const std::int32_t> page_table;
  /// From one page to the next, in bytes.
  Index k_page_stride = 0;
  Index v_page_stride = 0;

  /// Calls `visit(slots, keys, values)` for the part of `slots` in each page.
  template <class Visit>
  void for_each_page(Span slots, Index head, const Visit& visit) const {
    for (Index entry = slots.begin / k.tokens(); !slots.empty(); ++entry) {
      const Span part{slots.begin, std::min(slots.end, (entry + 1) * k.tokens())};
      const Index page = page_table.empty() ? 0 : std::max(page_table[entry], 0);
      const auto rows_in = [&](ConstView tensor, Index page_stride) {
        kernels::ConstRows rows = rows_of_head(tensor, head).rows(moved(part, -entry * k.tokens()));
        rows.data = static_cast<const std::byte*>(rows.data) + page * page_stride;
        return rows;
      };
      visit(part, rows_in(k, k_page_stride), rows_in(v, v_page_stride));
      slots.begin = part.end;
    }
  }

  /// Whether the kernels can read it with no packing.
  bool readable_in_place() const;
  /// A block for these slots that is read in place, once list_rows() has seen it. Each key head has `group`
  /// query heads.
  KeyBlock block_in_place(Span slots, Index group) const;
  /// Gives that block the addresses of its tokens, in the worker's scratch. The slots up to `end` follow it.
  void list_rows(Worker& worker, Index end, KeyBlock& block) const;

  /// Gives a placed block a centre, if its keys need one. `segment` holds the slots that may be sampled.
  void find_centre(Worker& worker, Index head, Span segment, KeyBlock& block) const;
  /// Fills a placed block.
  void pack(Worker& worker, Index head, const KeyBlock& block) const;
};

}  // namespace polyrope
