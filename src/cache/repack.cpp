#include "cache/repack.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "cache/append.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// How often room is wasted between two runs.
Index count_gaps(std::span<const Run> runs) {
  Index gaps = 0;
  for (size_t index = 1; index < runs.size(); ++index) {
    const Run &a = runs[index - 1], &b = runs[index];
    const bool adjoin = a.page == b.page ? a.page_offsets.end == b.page_offsets.begin
                                         : a.page_offsets.end == kBlockKeys && b.page_offsets.begin == 0;
    gaps += adjoin ? 0 : 1;
  }
  return gaps;
}

bool worth_repacking(std::span<const Run> fragments, Type type) {
  constexpr Index kGapsWorthACopy = 4;
  if (type != Type::kInt8) return count_gaps(fragments) >= kGapsWorthACopy;
  // int8 is rounded anew by a copy, so that waits until it saves over half the memory.
  Index pages = 0;
  for_each_page(fragments, [&](std::span<const Run> /*runs*/) { ++pages; });
  return pages > 2 * divide_up(count_tokens(fragments), kBlockKeys);
}

/// Moves the runs of one page together, in a copy of it. That saves no memory, but changes no bit of them.
void close_gaps(Runtime& runtime, std::span<Run> runs, const CacheOptions& options) {
  const std::shared_ptr<Page> old = runs.front().page;
  const auto page = std::make_shared<Page>(options, old->type(), old->capacity());
  Span offsets;
  for (Run& run : runs) {
    offsets = moved({0, run.page_offsets.size()}, offsets.end);
    runtime.run(options.heads,
                [&](Worker&, Index head) { page->copy_from(*old, head, run.page_offsets, offsets.begin); });
    run.page = page;
    run.page_offsets = offsets;
  }
}

/// The keys and values of runs that together hold at most a page of tokens, in f32, in the runtime's scratch.
Qkv unpacked(Runtime& runtime, std::span<const Run> runs, const CacheOptions& options) {
  const Index width = options.head_dim + options.value_dim;
  const View both(runtime.packed.reserve<float>(kBlockKeys * options.heads * width),
                  {count_tokens(runs), options.heads, width});
  const View k = both.channels({0, options.head_dim}), v = both.channels({options.head_dim, width});
  runtime.run(options.heads, [&](Worker& worker, Index head) {
    Span tokens;
    for (const Run& run : runs) {
      tokens = moved({0, run.page_offsets.size()}, tokens.end);
      unpack_keys(run.page->keys(head), run.centre(head), run.page_offsets,
                  rows_of_head(k, head).rows(tokens));
      if (options.latent) continue;
      kernels::convert(run.page->unpack_values(worker, head, run.page_offsets),
                       rows_of_head(v, head).rows(tokens));
    }
  });
  return {.k = k, .v = v};
}

/// The largest stored key that may share its int8 scales with most tokens of a page's runs.
float limit_for_int8(std::span<const Run> runs, Index head) {
  constexpr float kLimitOverReach = 2;
  const Run& longest =
      *std::ranges::max_element(runs, {}, [](const Run& run) { return run.page_offsets.size(); });
  return longest.centres ? kLimitOverReach * (*longest.centres)[head].reach
                         : std::numeric_limits<float>::infinity();
}

}  // namespace

Runs repacked(Runtime& runtime, std::span<const Run> runs, const CacheOptions& options,
              const RotaryTable& table, const Rotator* rerotation) {
  Runs result(&runtime.lists);
  for (Index first_token = 0; !runs.empty();) {
    Index count = 0, tokens = 0;
    while (count < std::ssize(runs) && same_shift(runs[count].shift, runs.front().shift) &&
           tokens + runs[count].page_offsets.size() <= kBlockKeys) {
      tokens += runs[count++].page_offsets.size();
    }
    const Qkv in = unpacked(runtime, runs.first(count), options);
    append_tokens(runtime, result, options,
                  {in.k, in.v, table, rerotation, first_token, rerotation ? nullptr : runs.front().shift});
    first_token += tokens;
    runs = runs.subspan(count);
  }
  return result;
}

void compact(Runtime& runtime, Runs& runs, const CacheOptions& options, const RotaryTable& table) {
  const auto is_fragment = [&](Index index) {
    return index < std::ssize(runs) && runs[index].page_offsets.size() < kBlockKeys / 2;
  };
  for (Index begin = 0, end = 1; begin < std::ssize(runs); begin = end++) {
    while (is_fragment(begin) && is_fragment(end)) ++end;
    const std::span<const Run> stretch = std::span(runs).subspan(begin, end - begin);
    if (!worth_repacking(stretch, options.type)) continue;
    const Runs packed = repacked(runtime, stretch, options, table);
    runs.insert(runs.erase(runs.begin() + begin, runs.begin() + end), packed.begin(), packed.end());
    end = begin + std::ssize(packed);
  }
  constexpr Index kGapsWorthClosing = 8;
  if (options.type != Type::kInt8) return;
  for_each_page(std::span(runs), [&](std::span<Run> of_page) {
    if (count_gaps(of_page) >= kGapsWorthClosing) close_gaps(runtime, of_page, options);
  });
}

void quantize_old_pages(Runtime& runtime, Runs& runs, const CacheOptions& options) {
  constexpr Index kLongestDraft = 64;
  if (options.type != Type::kInt8) return;
  struct Job {
    std::span<Run> runs;
    std::shared_ptr<Page> quantized;
    OffsetSet live;
  };
  std::pmr::vector<Job> jobs(&runtime.lists);
  Index later_tokens = count_tokens(runs);
  for_each_page(std::span(runs), [&](std::span<Run> of_page) {
    later_tokens -= count_tokens(of_page);
    if (of_page.back().page->quantized() || of_page.back().declined_by_int8 || later_tokens < kLongestDraft)
      return;
    jobs.push_back({of_page, std::make_shared<Page>(options, Type::kInt8)});
    for (const Run& run : of_page) {
      jobs.back().live |= ~OffsetSet() >> (kBlockKeys - run.page_offsets.size()) << run.page_offsets.begin;
    }
  });
  runtime.run(std::ssize(jobs) * options.heads, [&](Worker& worker, Index task) {
    Job& job = jobs[task / options.heads];
    const Page& open = *job.runs.front().page;
    const Index head = task % options.heads;
    if (!job.quantized->quantize_from(worker, open, head, job.live, limit_for_int8(job.runs, head))) {
      std::atomic_ref(job.runs.back().declined_by_int8) = true;
    }
  });
  for (const Job& job : jobs) {
    if (job.runs.back().declined_by_int8) continue;
    for (Run& run : job.runs) run.page = job.quantized;
  }
}

}  // namespace polyrope
