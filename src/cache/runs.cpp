#include "cache/runs.h"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace polyrope {
namespace {

/// Cuts the run that holds `slot` there, and returns the index of the run that then begins with it.
Index cut_at(Runs& runs, Index slot) {
  Index index = 0;
  for (; index < std::ssize(runs) && slot >= runs[index].page_offsets.size(); ++index)
    slot -= runs[index].page_offsets.size();
  if (index == std::ssize(runs) || slot == 0) return index;
  Run rest = runs[index];
  runs[index].declined_by_int8 = false;
  rest.page_offsets.begin = runs[index].page_offsets.end = rest.page_offsets.begin + slot;
  runs.insert(runs.begin() + index + 1, std::move(rest));
  return index + 1;
}

}  // namespace

Index count_tokens(std::span<const Run> runs) {
  return std::accumulate(runs.begin(), runs.end(), Index{0},
                         [](Index sum, const Run& run) { return sum + run.page_offsets.size(); });
}

void truncate_runs(Runs& runs, Index tokens) noexcept {
  for (Index excess = count_tokens(runs) - tokens; excess > 0;) {
    Span& page_offsets = runs.back().page_offsets;
    const Index cut = std::min(excess, page_offsets.size());
    page_offsets.end -= cut;
    excess -= cut;
    runs.back().declined_by_int8 = false;
    if (page_offsets.empty()) runs.pop_back();
  }
}

void remove_slots(Runs& runs, std::span<const Span> spans) {
  Runs kept;
  Span slots;
  auto next = spans.begin();
  for (const Run& run : runs) {
    slots = {slots.end, slots.end + run.page_offsets.size()};
    for (Index slot = slots.begin; slot < slots.end;) {
      while (next != spans.end() && (next->end <= slot || next->empty())) ++next;
      const Span gone = next == spans.end() ? Span{slots.end, slots.end} : clamp(*next, {slot, slots.end});
      if (slot < gone.begin)
        kept.push_back({run.page, moved({slot, gone.begin}, run.page_offsets.begin - slots.begin), run.shift,
                        run.centres});
      slot = gone.end;
    }
  }
  runs = std::move(kept);
}

void shift_slots(Runs& runs, Index first, const Eigen::RowVectorXd& by) {
  Shift before;
  Shift after;
  for (Index index = cut_at(runs, first); index < std::ssize(runs); ++index) {
    Shift& shift = runs[index].shift;
    if (!after || shift != before) {
      before = shift;
      after = std::make_shared<Eigen::RowVectorXd>(shift ? *shift + by : by);
    }
    shift = after;
  }
}

Runs draft_of(const Runs& runs, std::pmr::memory_resource* memory) {
  if (runs.empty()) return Runs(memory);
  const std::shared_ptr<Page>& last = runs.back().page;
  const Index ours = std::ranges::count(runs, last, &Run::page);
  const bool shared = last.use_count() > ours;
  // A fork on another thread may just have let go of the page: its reads come before our writes.
  std::atomic_thread_fence(std::memory_order_acquire);

  Runs draft(runs, memory);
  if (shared && has_room_after(runs.back())) {
    const auto own = std::make_shared<Page>(*last);
    for (Run& run : std::span(draft).last(ours)) run.page = own;
  }
  return draft;
}

}  // namespace polyrope
