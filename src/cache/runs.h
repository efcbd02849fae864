#pragma once

#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "cache/centres.h"
#include "cache/page.h"

namespace polyrope {

/// How far some keys have moved, on each axis, from where they were rotated to. Null: not at all.
using Shift = std::shared_ptr<const Eigen::RowVectorXd>;

inline bool same_shift(const Shift& a, const Shift& b) { return a == b || (a && b && *a == *b); }

/// Consecutive slots that lie side by side in a page, and share a shift and centres. Edits only cut and
/// relabel runs.
struct Run {
  std::shared_ptr<Page> page;
  Span page_offsets;
  Shift shift;
  /// Null in a run from a file of format 1.
  std::shared_ptr<const Centres> centres;
  /// Set on a page's last run once int8 has declined the page, so that it is not tried again at every step. A
  /// removal clears it.
  bool declined_by_int8 = false;

  const float* centre(Index head) const { return centres ? (*centres)[head].data() : nullptr; }
};

inline bool has_room_after(const Run& run) {
  return run.page_offsets.end < kBlockKeys && !run.page->quantized();
}

/// A layer's tokens, in slot order. Runs of one page stand together, in the order of their offsets.
using Runs = std::pmr::vector<Run>;

Index count_tokens(std::span<const Run> runs);

/// Calls `visit(runs of one page)` for each page.
template <class RunType, class Visit>
void for_each_page(std::span<RunType> runs, const Visit& visit) {
  for (size_t begin = 0, end = 0; begin < runs.size(); begin = end) {
    while (end < runs.size() && runs[end].page == runs[begin].page) ++end;
    visit(runs.subspan(begin, end - begin));
  }
}

/// Slots past the last run are allowed, and mean nothing: a layer may lag behind the others.
void truncate_runs(Runs& runs, Index tokens) noexcept;
/// The spans are in order.
void remove_slots(Runs& runs, std::span<const Span> spans);
void shift_slots(Runs& runs, Index first, const Eigen::RowVectorXd& by);

/// A copy of `runs` to append to. If a fork shares the last page, the copy has its own.
Runs draft_of(const Runs& runs, std::pmr::memory_resource* memory);

}  // namespace polyrope
