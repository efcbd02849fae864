#include "attention/source_attention.h"

namespace polyrope {

void SourceAttention::add(Queries& queries, const KeySource& source) {
  key_heads_ = queries.key_heads;
  const bool in_place = queries.q.tokens() * queries.group_size <= kernels::UnpackedRows::kMostRows &&
                        source.readable_in_place() && !queries.relative &&
                        queries.rotator.angles().table().heads() == 1;
  if (in_place) queries.join_groups();
  for (Index segment = 0; segment < queries.mask.segments(); ++segment) {
    const Span tokens = queries.mask.queries_of_segment(segment),
               slots = queries.mask.keys_of_segment(segment);
    if (tokens.empty()) continue;
    const bool small = !slots.empty() && slots.size() <= kBlockKeys && source.page_table.empty();
    std::pmr::vector<Job>& jobs = in_place ? in_place_ : (small ? small_ : others_);
    jobs.push_back(
        {&queries, &source, tokens, slots, tiling_of(runtime_.gemm(), queries, tokens.size(), slots.size())});
  }
}

void SourceAttention::run() {
  runtime_.start_call();
  std::ssize(small_) * key_heads_ < 2 * runtime_.threads() ? attend_together(small_) : attend_alone(small_);
  attend_together(others_);
  attend_in_place(in_place_);
}

KeyBlock SourceAttention::block_for(const Job& job, Span slots) const {
  return KeyBlock::layout(job.tiling.packed_type, slots, job.source->k.channels(), job.source->v.channels(),
                          runtime_.gemm().packs_for_onednn());
}

void SourceAttention::pack(Worker& worker, const Job& job, Index key_head, std::byte* memory,
                           KeyBlock& block) const {
  block.place(memory);
  if (runtime_.gemm().packs_for_onednn()) {
    block.keys.zero_padding();
    block.values.zero_padding();
  }
  if (job.queries->precision != kernels::Precision::kF32)
    job.source->find_centre(worker, key_head, job.slots, block);
  job.source->pack(worker, key_head, block);
}

void SourceAttention::pack_in_scratch(Worker& worker, const Job& job, Index key_head, KeyBlock& block) const {
  pack(worker, job, key_head, worker.packed.reserve(block.bytes()), block);
}

/// Many heads of one block each: a thread packs one and uses it up while it is in its own cache.
void SourceAttention::attend_alone(std::span<const Job> jobs) {
  // Neighbouring heads share pages and prefetched lines, so they stay with one thread if there are plenty.
  const Span all{0, std::ssize(jobs) * key_heads_};
  const Index step = std::clamp<Index>(all.size() / (16 * runtime_.threads()), 1, key_heads_);
  runtime_.run(divide_up(all.size(), step), [&](Worker& worker, Index task) {
    const Span heads = piece(all, step, task);
    for (Index index = heads.begin; index < heads.end; ++index) {
      // Prefetch the next head. After a task's last head, which one comes next is not known.
      const Index next = std::min(index + 1, heads.end - 1);
      kernels::RowPrefetcher prefetcher = rows_of(jobs[next / key_heads_], next % key_heads_, next != index);
      attend_head(worker, jobs[index / key_heads_], index % key_heads_, prefetcher);
    }
  });
}

kernels::RowPrefetcher SourceAttention::rows_of(const Job& job, Index key_head, bool with_keys) {
  const Span group = job.queries->group_of(key_head);
  const auto of_group = [&](ConstView tensor) {
    kernels::ConstRows rows = rows_of_head(tensor, group.begin).rows(job.tokens);
    if (tensor.strides().head == rows.width) rows.width *= group.size();
    return rows;
  };
  const Span keys = with_keys ? job.slots : Span{job.slots.begin, job.slots.begin + 1};
  return kernels::RowPrefetcher({rows_of_head(job.source->k, key_head).rows(keys),
                                 rows_of_head(job.source->v, key_head).rows(keys), of_group(job.queries->q),
                                 of_group(job.queries->results.out)});
}

void SourceAttention::attend_head(Worker& worker, const Job& job, Index key_head,
                                  kernels::RowPrefetcher& prefetcher) const {
  KeyBlock block = block_for(job, job.slots);
  pack_in_scratch(worker, job, key_head, block);
  Tile tile{.queries = job.queries,
            .key_head = key_head,
            .blocks = std::span(&block, 1),
            .prefetcher = &prefetcher};
  std::optional<QuantizedBlock> quantized;
  if (job.tiling.scheme) {
    tile.quantized = std::span(&quantized.emplace(*job.tiling.scheme, block), 1);
    quantized->place(worker.quantized.reserve(quantized->bytes()));
  }
  for_each_piece(job.tokens, job.tiling.tokens, [&](Span tokens) {
    tile.tokens = tokens;
    attend_tile(worker, tile, tile.results());
  });
}

/// All threads pack a wave of heads, then share its tiles.
void SourceAttention::attend_together(std::span<Job> jobs) {
  struct Packing {
    Index block;
    Index head;
    Index offset;
  };
  std::pmr::vector<KeyBlock> blocks(&runtime_.lists);
  std::pmr::vector<Packing> packings(&runtime_.lists);
  Schedule schedule(runtime_);
  for (Job& job : jobs) {
    job.prepare = [this, &job](Worker& worker, Index key_head, KeyBlock& block) {
      pack_in_scratch(worker, job, key_head, block);
    };
  }

  // A head is one key head of one job.
  const Index heads = std::ssize(jobs) * key_heads_;
  for (Span wave; wave.end < heads; wave.begin = wave.end) {
    Index bytes = 0;
    blocks.clear();
    packings.clear();
    for (; wave.end < heads && bytes < kWaveBytesPerThread * runtime_.threads(); ++wave.end) {
      const Job& job = jobs[wave.end / key_heads_];
      for_each_piece(job.slots, kBlockKeys, [&](Span slots) {
        blocks.push_back(block_for(job, slots));
        if (job.has_one_tile()) return;
        packings.push_back({std::ssize(blocks) - 1, wave.end, bytes});
        bytes += blocks.back().bytes();
      });
    }

    std::byte* memory = runtime_.packed.reserve(bytes);
    runtime_.run(std::ssize(packings), [&](Worker& worker, Index index) {
      const Packing& packing = packings[index];
      pack(worker, jobs[packing.head / key_heads_], packing.head % key_heads_, memory + packing.offset,
           blocks[packing.block]);
    });

    std::span<const KeyBlock> rest = blocks;
    for (Index head = wave.begin; head < wave.end; ++head) {
      const Job& job = jobs[head / key_heads_];
      const Index count = divide_up(job.slots.size(), kBlockKeys);
      schedule.add({.queries = job.queries,
                    .tokens = job.tokens,
                    .key_head = head % key_heads_,
                    .blocks = rest.first(count),
                    .prepare = job.has_one_tile() ? &job.prepare : nullptr});
      rest = rest.subspan(count);
    }
    schedule.run();
  }
}

/// A tile takes all heads at once. It then reads the caller's memory in order, whichever of tokens and heads
/// lie together there, which is up to twice as fast as head by head.
void SourceAttention::attend_in_place(std::span<Job> jobs) {
  // The threads share a sequence by its keys alone, so a short one has short blocks.
  const auto block_size = [](const Job& job) {
    constexpr Index kWantedBlocks = 32, kLeastKeys = 64;
    return std::clamp(round_up(job.slots.size() / kWantedBlocks, kernels::kColumnGroup), kLeastKeys,
                      kBlockKeys);
  };
  Index count = 0;
  for (const Job& job : jobs) count += divide_up(job.slots.size(), block_size(job));
  std::pmr::vector<KeyBlock> blocks(&runtime_.lists);
  blocks.reserve(count);
  Schedule schedule(runtime_);
  for (Job& job : jobs) {
    job.prepare = [&job](Worker& worker, Index /*key_head*/, KeyBlock& block) {
      job.source->list_rows(worker, job.slots.end, block);
    };
    const Index first = std::ssize(blocks);
    for_each_piece(job.slots, block_size(job), [&](Span slots) {
      blocks.push_back(job.source->block_in_place(slots, job.queries->group_size / key_heads_));
    });
    schedule.add({.queries = job.queries,
                  .tokens = job.tokens,
                  .blocks = std::span(blocks).subspan(first),
                  .prepare = &job.prepare});
  }
  schedule.run();
}

}  // namespace polyrope
