// Attention without a cache. Each segment's keys are packed apart from the others', a few heads at a time.
#include <memory_resource>
#include <vector>

#include "attention/key_centre.h"
#include "attention/schedule.h"
#include "polyrope/attention.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// One key head of one segment.
struct HeadOfSegment {
  Index segment;
  Index key_head;
};

class Prefill {
 public:
  Prefill(Runtime& runtime, const Qkv& in, const Angles& angles, const Queries& queries)
      : runtime_(runtime),
        in_(in),
        rotator_(angles, &runtime.lists),
        queries_(queries),
        mask_(queries.mask) {}

  void run() {
    std::pmr::vector<Index> short_segments(&runtime_.lists);
    std::pmr::vector<Index> long_segments(&runtime_.lists);
    for (Index segment = 0; segment < mask_.segments(); ++segment) {
      if (mask_.queries_of_segment(segment).empty()) continue;
      (mask_.keys_of_segment(segment).size() <= kBlockKeys ? short_segments : long_segments)
          .push_back(segment);
    }
    if (std::ssize(short_segments) * in_.k.heads() < 2 * runtime_.threads()) {
      attend_together(short_segments);
    } else {
      attend_alone(short_segments);
    }
    attend_together(long_segments);
  }

 private:
  Index head_count(std::span<const Index> segments) const { return std::ssize(segments) * in_.k.heads(); }
  HeadOfSegment head_at(std::span<const Index> segments, Index index) const {
    return {segments[index / in_.k.heads()], index % in_.k.heads()};
  }

  Tiling tiling_for(Index segment) const {
    return tiling_of(runtime_.gemm(), queries_, mask_.queries_of_segment(segment).size(),
                     mask_.keys_of_segment(segment).size());
  }

  KeyBlock block_for(const Tiling& tiling, Span slots) const {
    return KeyBlock::layout(tiling.packed_type, slots, in_.k.channels(), in_.v.channels(),
                            runtime_.gemm().packs_for_onednn());
  }

  void centre(Worker& worker, Index key_head, KeyBlock& block) const {
    const Span tokens =
        centre_sample(block.first_slot, mask_.keys_of_segment(mask_.segment_of(block.first_slot)));
    const kernels::Rows sample{worker.unpacked.reserve<float>(kCentreSample * in_.k.channels()), Type::kF32,
                               tokens.size(), in_.k.channels()};
    kernels::copy_rotated(rows_of_head(in_.k, key_head).rows(tokens), sample,
                          rotator_.forward(tokens.begin, key_head, in_.k.heads()));
    const bool found =
        find_key_centre(sample, rotator_.angles().table(), key_head, in_.k.heads(), block.room_for_centre());
    block.centre = found ? block.room_for_centre() : nullptr;
  }

  void pack(Worker& worker, Index key_head, std::byte* memory, KeyBlock& block) const {
    block.place(memory);
    if (runtime_.gemm().packs_for_onednn()) {
      block.keys.zero_padding();
      block.values.zero_padding();
    }
    if (queries_.precision != kernels::Precision::kF32) centre(worker, key_head, block);
    pack_keys(worker, rows_of_head(in_.k, key_head).rows(block.slots()),
              rotator_.forward(block.first_slot, key_head, in_.k.heads()), block.centre, block.keys, 0);
    kernels::write_rows(rows_of_head(in_.v, key_head).rows(block.slots()), block.values, 0);
  }

  /// Many heads of one block each: a thread packs one and uses it up while it is in its own cache.
  void attend_alone(std::span<const Index> segments) {
    // Neighbouring heads share pages and prefetched lines, so they stay with one thread if there are plenty.
    const Span all{0, head_count(segments)};
    const Index step = std::clamp<Index>(all.size() / (16 * runtime_.threads()), 1, in_.k.heads());
    runtime_.run(divide_up(all.size(), step), [&](Worker& worker, Index task) {
      const Span heads = piece(all, step, task);
      for (Index index = heads.begin; index < heads.end; ++index) {
        // Prefetch the next head. After a task's last head, which one comes next is not known.
        kernels::RowPrefetcher prefetcher =
            rows_of(head_at(segments, std::min(index + 1, heads.end - 1)), index + 1 < heads.end);
        attend_head(worker, head_at(segments, index), prefetcher);
      }
    });
  }

  kernels::RowPrefetcher rows_of(HeadOfSegment head, bool with_keys) const {
    const Span keys = mask_.keys_of_segment(head.segment);
    const Span queries = mask_.queries_of_segment(head.segment);
    const Span group = queries_.group_of(head.key_head);
    const auto of_group = [&](ConstView tensor) {
      kernels::ConstRows rows = rows_of_head(tensor, group.begin).rows(queries);
      if (tensor.strides().head == rows.width) rows.width *= group.size();
      return rows;
    };
    const Span fetched_keys = with_keys ? keys : Span{keys.begin, keys.begin + 1};
    return kernels::RowPrefetcher({rows_of_head(in_.k, head.key_head).rows(fetched_keys),
                                   rows_of_head(in_.v, head.key_head).rows(fetched_keys), of_group(in_.q),
                                   of_group(queries_.results.out)});
  }

  void attend_head(Worker& worker, HeadOfSegment head, kernels::RowPrefetcher& prefetcher) const {
    const Tiling tiling = tiling_for(head.segment);
    KeyBlock block = block_for(tiling, mask_.keys_of_segment(head.segment));
    pack_in_scratch_(worker, head.key_head, block);
    Tile tile{.queries = &queries_,
              .key_head = head.key_head,
              .blocks = std::span(&block, 1),
              .prefetcher = &prefetcher};
    std::optional<QuantizedBlock> quantized;
    if (tiling.scheme) {
      tile.quantized = std::span(&quantized.emplace(*tiling.scheme, block), 1);
      quantized->place(worker.quantized.reserve(quantized->bytes()));
    }
    for_each_piece(mask_.queries_of_segment(head.segment), tiling.tokens, [&](Span tokens) {
      tile.tokens = tokens;
      attend_tile(worker, tile, tile.results());
    });
  }

  /// A lone tile is the only reader of its blocks, and so packs each just before it is used.
  bool has_one_tile(Index segment) const {
    return mask_.queries_of_segment(segment).size() <= tiling_for(segment).tokens;
  }

  /// All threads pack a wave of heads, then share its tiles.
  void attend_together(std::span<const Index> segments) {
    struct Packing {
      Index block;
      Index key_head;
      Index offset;
    };
    std::pmr::vector<KeyBlock> blocks(&runtime_.lists);
    std::pmr::vector<Packing> packings(&runtime_.lists);
    Schedule schedule(runtime_);

    for (Span wave; wave.end < head_count(segments); wave.begin = wave.end) {
      Index bytes = 0;
      blocks.clear();
      packings.clear();
      for (; wave.end < head_count(segments) && bytes < kWaveBytesPerThread * runtime_.threads();
           ++wave.end) {
        const HeadOfSegment head = head_at(segments, wave.end);
        const Tiling tiling = tiling_for(head.segment);
        const bool packs_its_own = has_one_tile(head.segment);
        for_each_piece(mask_.keys_of_segment(head.segment), kBlockKeys, [&](Span slots) {
          blocks.push_back(block_for(tiling, slots));
          if (packs_its_own) return;
          packings.push_back({std::ssize(blocks) - 1, head.key_head, bytes});
          bytes += blocks.back().bytes();
        });
      }

      std::byte* memory = runtime_.packed.reserve(bytes);
      runtime_.run(std::ssize(packings), [&](Worker& worker, Index index) {
        const Packing& packing = packings[index];
        pack(worker, packing.key_head, memory + packing.offset, blocks[packing.block]);
      });

      std::span<const KeyBlock> rest = blocks;
      for (Index index = wave.begin; index < wave.end; ++index) {
        const HeadOfSegment head = head_at(segments, index);
        const Index count = divide_up(mask_.keys_of_segment(head.segment).size(), kBlockKeys);
        schedule.add({.queries = &queries_,
                      .tokens = mask_.queries_of_segment(head.segment),
                      .key_head = head.key_head,
                      .blocks = rest.first(count),
                      .prepare = has_one_tile(head.segment) ? &pack_in_scratch_ : nullptr});
        rest = rest.subspan(count);
      }
      schedule.run();
    }
  }

  Runtime& runtime_;
  const Qkv& in_;
  const Rotator rotator_;
  const Queries& queries_;
  const MaskRows& mask_;
  const PrepareBlock pack_in_scratch_ = [this](Worker& worker, Index key_head, KeyBlock& block) {
    pack(worker, key_head, worker.packed.reserve(block.bytes()), block);
  };
};

}  // namespace

void attend(Context& cpu, const Qkv& in, const Angles& angles, View out, const AttendOptions& options) {
  require_shapes(in, out, options);
  const Queries queries(in, angles, in.k.tokens(), results_of(out, options.log_sum_exp), options,
                        &Runtime::of(cpu).lists);
  Runtime::of(cpu).start_call();
  Prefill(Runtime::of(cpu), in, angles, queries).run();
}

}  // namespace polyrope
