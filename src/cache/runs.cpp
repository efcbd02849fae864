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
  rest.page_offsets.begin = runs[index].page_offsets.end = rest.page_offsets.begin + slot;
  runs.insert(runs.begin() + index + 1, std::move(rest));
  return index + 1;
}

bool has_room_after(const Run& run) { return run.page_offsets.end < kBlockKeys && !run.page->quantized(); }

/// Whether no offset is wasted between two runs.
bool adjoins(const Run& a, const Run& b) {
  return a.page == b.page ? a.page_offsets.end == b.page_offsets.begin
                          : a.page_offsets.end == kBlockKeys && b.page_offsets.begin == 0;
}

bool worth_repacking(std::span<const Run> fragments, Type type) {
  constexpr Index kGapsWorthACopy = 4;
  Index gaps = 0;
  Index pages = 1;
  for (size_t index = 1; index < fragments.size(); ++index) {
    gaps += adjoins(fragments[index - 1], fragments[index]) ? 0 : 1;
    pages += fragments[index - 1].page == fragments[index].page ? 0 : 1;
  }
  // int8 is rounded anew by a copy, so that waits until it saves over half the memory.
  if (type == Type::kInt8) return pages > 2 * divide_up(count_tokens(fragments), kBlockKeys);
  return gaps >= kGapsWorthACopy;
}

Runs repacked(Runtime& cpu, std::span<const Run> fragments, const CacheOptions& options) {
  Runs runs(&cpu.lists);
  std::vector<std::pair<const Run*, WriteSlot>> moves;
  for (const Run& run : fragments) {
    std::pmr::vector<WriteSlot> write_slots(&cpu.lists);
    extend(runs, options, run.page_offsets.size(), run.shift, write_slots);
    for (const WriteSlot& write_slot : write_slots) moves.emplace_back(&run, write_slot);
  }
  cpu.run(options.heads, [&](Worker& worker, Index head) {
    for (const auto& [from, to] : moves) {
      to.page->copy_tokens(worker, *from->page, head, moved(to.tokens, from->page_offsets.begin),
                           to.first_offset);
    }
  });
  return runs;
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
        kept.push_back(
            {run.page, moved({slot, gone.begin}, run.page_offsets.begin - slots.begin), run.shift});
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
            std::pmr::vector<WriteSlot>& write_slots) {
  for (Index token = 0; token < count; token = write_slots.back().tokens.end) {
    if (runs.empty() || !has_room_after(runs.back())) {
      runs.push_back({std::make_shared<Page>(options, Page::open_type(options)), {}, shift});
    } else if (!same_shift(runs.back().shift, shift)) {
      runs.push_back({runs.back().page, {runs.back().page_offsets.end, runs.back().page_offsets.end}, shift});
    }
    Run& run = runs.back();
    const Index taken = std::min(count - token, kBlockKeys - run.page_offsets.end);
    write_slots.push_back({run.page.get(), run.page_offsets.end, {token, token + taken}});
    run.page_offsets.end += taken;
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

void compact(Runtime& cpu, Runs& runs, const CacheOptions& options) {
  const auto is_fragment = [&](Index index) {
    return index < std::ssize(runs) && runs[index].page_offsets.size() < kBlockKeys / 2;
  };
  for (Index begin = 0, end = 1; begin < std::ssize(runs); begin = end++) {
    while (is_fragment(begin) && is_fragment(end)) ++end;
    const std::span<const Run> stretch = std::span(runs).subspan(begin, end - begin);
    if (!worth_repacking(stretch, options.type)) continue;
    const Runs packed = repacked(cpu, stretch, options);
    runs.insert(runs.erase(runs.begin() + begin, runs.begin() + end), packed.begin(), packed.end());
    end = begin + std::ssize(packed);
  }
}

void quantize_old_pages(Runtime& cpu, Runs& runs, const CacheOptions& options) {
  if (options.type != Type::kInt8) return;
  struct Quantizing {
    std::shared_ptr<Page> open;
    const Page* quantized;
    OffsetSet live;
  };
  std::pmr::vector<Quantizing> jobs(&cpu.lists);
  for_each_page(std::span(runs), [&](std::span<Run> of_page) {
    if (of_page.back().page->quantized() || (&of_page.back() == &runs.back() && has_room_after(runs.back())))
      return;
    const auto quantized = std::make_shared<Page>(options, Type::kInt8);
    jobs.push_back({of_page.back().page, quantized.get()});
    for (Run& run : of_page) {
      jobs.back().live |= ~OffsetSet() >> (kBlockKeys - run.page_offsets.size()) << run.page_offsets.begin;
      run.page = quantized;
    }
  });
  cpu.run(std::ssize(jobs) * options.heads, [&](Worker& worker, Index task) {
    const Quantizing& job = jobs[task / options.heads];
    job.quantized->quantize_from(worker, *job.open, task % options.heads, job.live);
  });
}

}  // namespace polyrope
