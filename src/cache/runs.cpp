#include "cache/runs.h"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace polyrope {
namespace {

/// Cuts the run that holds `slot` there, and returns the index of the run that then begins with it.
Index cut_at(Runs& runs, Index slot) {
  Index index = 0;
  for (; index < std::ssize(runs) && slot >= runs[index].lanes.size(); ++index)
    slot -= runs[index].lanes.size();
  if (index == std::ssize(runs) || slot == 0) return index;
  Run rest = runs[index];
  rest.lanes.begin = runs[index].lanes.end = rest.lanes.begin + slot;
  runs.insert(runs.begin() + index + 1, std::move(rest));
  return index + 1;
}

bool has_room_after(const Run& run) { return run.lanes.end < kBlockKeys && !run.page->sealed(); }

/// Whether no lane is wasted between two runs.
bool adjoins(const Run& a, const Run& b) {
  return a.page == b.page ? a.lanes.end == b.lanes.begin : a.lanes.end == kBlockKeys && b.lanes.begin == 0;
}

bool worth_repacking(std::span<const Run> splinters, Type type) {
  constexpr Index kGapsWorthACopy = 4;
  Index gaps = 0;
  Index pages = 1;
  for (size_t index = 1; index < splinters.size(); ++index) {
    gaps += adjoins(splinters[index - 1], splinters[index]) ? 0 : 1;
    pages += splinters[index - 1].page == splinters[index].page ? 0 : 1;
  }
  // int8 is rounded anew by a copy, so that waits until it saves over half the memory.
  if (type == Type::kInt8) return pages > 2 * divide_up(count_tokens(splinters), kBlockKeys);
  return gaps >= kGapsWorthACopy;
}

Runs repacked(Context::State& cpu, std::span<const Run> splinters, const CacheOptions& options) {
  Runs runs(&cpu.lists);
  std::vector<std::pair<const Run*, Room>> moves;
  for (const Run& run : splinters) {
    std::pmr::vector<Room> rooms(&cpu.lists);
    extend(runs, options, run.lanes.size(), run.shift, rooms);
    for (const Room& room : rooms) moves.emplace_back(&run, room);
  }
  cpu.run(options.heads, [&](Worker& worker, Index head) {
    for (const auto& [from, to] : moves) {
      to.page->copy_lanes(worker, *from->page, head, moved(to.tokens, from->lanes.begin), to.first_lane);
    }
  });
  return runs;
}

}  // namespace

Index count_tokens(std::span<const Run> runs) {
  return std::accumulate(runs.begin(), runs.end(), Index{0},
                         [](Index sum, const Run& run) { return sum + run.lanes.size(); });
}

void truncate_runs(Runs& runs, Index tokens) noexcept {
  for (Index excess = count_tokens(runs) - tokens; excess > 0;) {
    Span& lanes = runs.back().lanes;
    const Index cut = std::min(excess, lanes.size());
    lanes.end -= cut;
    excess -= cut;
    if (lanes.empty()) runs.pop_back();
  }
}

void remove_slots(Runs& runs, std::span<const Span> spans) {
  Runs kept;
  Span slots;
  auto next = spans.begin();
  for (const Run& run : runs) {
    slots = {slots.end, slots.end + run.lanes.size()};
    for (Index slot = slots.begin; slot < slots.end;) {
      while (next != spans.end() && (next->end <= slot || next->empty())) ++next;
      const Span gone = next == spans.end() ? Span{slots.end, slots.end} : clamp(*next, {slot, slots.end});
      if (slot < gone.begin)
        kept.push_back({run.page, moved({slot, gone.begin}, run.lanes.begin - slots.begin), run.shift});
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

void extend(Runs& runs, const CacheOptions& options, Index count, const Shift& shift,
            std::pmr::vector<Room>& rooms) {
  for (Index token = 0; token < count; token = rooms.back().tokens.end) {
    if (runs.empty() || !has_room_after(runs.back())) {
      runs.push_back({std::make_shared<Page>(options, Page::open_type(options)), {}, shift});
    } else if (!same_shift(runs.back().shift, shift)) {
      runs.push_back({runs.back().page, {runs.back().lanes.end, runs.back().lanes.end}, shift});
    }
    Run& run = runs.back();
    const Index taken = std::min(count - token, kBlockKeys - run.lanes.end);
    rooms.push_back({run.page.get(), run.lanes.end, {token, token + taken}});
    run.lanes.end += taken;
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

void compact(Context::State& cpu, Runs& runs, const CacheOptions& options) {
  const auto is_splinter = [&](Index index) {
    return index < std::ssize(runs) && runs[index].lanes.size() < kBlockKeys / 2;
  };
  for (Index begin = 0, end = 1; begin < std::ssize(runs); begin = end++) {
    while (is_splinter(begin) && is_splinter(end)) ++end;
    const std::span<const Run> stretch = std::span(runs).subspan(begin, end - begin);
    if (!worth_repacking(stretch, options.type)) continue;
    const Runs packed = repacked(cpu, stretch, options);
    runs.insert(runs.erase(runs.begin() + begin, runs.begin() + end), packed.begin(), packed.end());
    end = begin + std::ssize(packed);
  }
}

void seal_finished_pages(Context::State& cpu, Runs& runs, const CacheOptions& options) {
  if (options.type != Type::kInt8) return;
  struct Sealing {
    std::shared_ptr<Page> open;
    const Page* sealed;
    LaneSet live;
  };
  std::pmr::vector<Sealing> sealings(&cpu.lists);
  for_each_page(std::span(runs), [&](std::span<Run> of_page) {
    if (of_page.back().page->sealed() || (&of_page.back() == &runs.back() && has_room_after(runs.back())))
      return;
    const auto sealed = std::make_shared<Page>(options, Type::kInt8);
    sealings.push_back({of_page.back().page, sealed.get()});
    for (Run& run : of_page) {
      sealings.back().live |= ~LaneSet() >> (kBlockKeys - run.lanes.size()) << run.lanes.begin;
      run.page = sealed;
    }
  });
  cpu.run(std::ssize(sealings) * options.heads, [&](Worker& worker, Index task) {
    const Sealing& sealing = sealings[task / options.heads];
    sealing.sealed->seal_from(worker, *sealing.open, task % options.heads, sealing.live);
  });
}

}  // namespace polyrope
