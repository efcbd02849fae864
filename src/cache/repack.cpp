#include "cache/repack.h"

#include <algorithm>
#include <atomic>

#include "attention/key_centre.h"

namespace polyrope {
namespace {

/// Whether no room is wasted between two runs.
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

/// Some tokens of one run, on their way into a new page.
struct Transfer {
  const Page* from;
  Span page_offsets;
  Index first_offset;
};

/// A new page, which takes the tokens from `first_token` on.
struct Refill {
  Page* page;
  Index first_token;
  std::vector<Transfer> transfers;
};

void refill_head(Worker& worker, const Refill& refill, Index head, const CacheOptions& options,
                 const RotaryTable& table, const Rotator* rerotation) {
  const Index tokens = refill.transfers.back().first_offset + refill.transfers.back().page_offsets.size();
  const kernels::Rows keys{worker.packed.reserve<float>(kBlockKeys * options.head_dim), Type::kF32, tokens,
                           options.head_dim};
  for (const Transfer& part : refill.transfers) {
    unpack_keys(part.from->keys(head), part.from->centre(head), part.page_offsets,
                keys.rows(moved({0, part.page_offsets.size()}, part.first_offset)));
    if (options.latent) continue;
    kernels::write_rows(part.from->unpack_values(worker, head, part.page_offsets), refill.page->values(head),
                        part.first_offset);
  }
  if (rerotation) kernels::rotate(keys, rerotation->forward(refill.first_token, head, options.heads));

  float centre[kernels::kMaxSide];
  const bool found =
      find_key_centre(keys.rows(centre_sample(tokens / 2, {0, tokens})), table, head, options.heads, centre);
  if (found) refill.page->set_centre(head, centre);
  pack_keys(worker, keys, {}, found ? centre : nullptr, refill.page->keys(head), 0);
}

}  // namespace

Runs repacked(Runtime& runtime, std::span<const Run> runs, const CacheOptions& options,
              const RotaryTable& table, const Rotator* rerotation) {
  Runs result(&runtime.lists);
  std::vector<Refill> refills;
  Index first_token = 0;
  for (const Run& run : runs) {
    std::pmr::vector<WriteSlot> write_slots(&runtime.lists);
    extend(result, options, run.page_offsets.size(), rerotation ? nullptr : run.shift, write_slots);
    for (const WriteSlot& to : write_slots) {
      if (to.opens_page()) refills.push_back({to.page, first_token + to.tokens.begin});
      refills.back().transfers.push_back(
          {run.page.get(), moved(to.tokens, run.page_offsets.begin), to.first_offset});
    }
    first_token += run.page_offsets.size();
  }
  runtime.run(std::ssize(refills) * options.heads, [&](Worker& worker, Index task) {
    refill_head(worker, refills[task / options.heads], task % options.heads, options, table, rerotation);
  });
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
}

void quantize_old_pages(Runtime& runtime, Runs& runs, const CacheOptions& options) {
  constexpr Index kLongestDraft = 64;
  if (options.type != Type::kInt8) return;
  struct Job {
    std::span<Run> runs;
    std::shared_ptr<Page> quantized;
    OffsetSet live;
    bool finite = true;
  };
  std::pmr::vector<Job> jobs(&runtime.lists);
  Index later_tokens = count_tokens(runs);
  for_each_page(std::span(runs), [&](std::span<Run> of_page) {
    later_tokens -= count_tokens(of_page);
    if (of_page.front().page->quantized() || later_tokens < kLongestDraft) return;
    jobs.push_back({of_page, std::make_shared<Page>(options, Type::kInt8)});
    for (const Run& run : of_page) {
      jobs.back().live |= ~OffsetSet() >> (kBlockKeys - run.page_offsets.size()) << run.page_offsets.begin;
    }
  });
  runtime.run(std::ssize(jobs) * options.heads, [&](Worker& worker, Index task) {
    Job& job = jobs[task / options.heads];
    if (!job.quantized->quantize_from(worker, *job.runs.front().page, task % options.heads, job.live)) {
      std::atomic_ref(job.finite) = false;
    }
  });
  for (const Job& job : jobs) {
    for (Run& run : job.finite ? job.runs : std::span<Run>()) run.page = job.quantized;
  }
}

}  // namespace polyrope
