#include "polyrope/paged.h"

#include <algorithm>
#include <limits>

#include "attention/source_attention.h"
#include "attention/visible_range.h"
#include "base/require.h"

namespace polyrope {
namespace {

/// In a block table, in place of a block that no query sees.
constexpr std::int32_t kFreed = -1;

/// One of a cache's two pools, checked.
struct Pool {
  Pool(View first_block, Index blocks, Index block_stride, std::string_view name)
      : first_block(first_block), blocks(blocks), name(name) {
    require(first_block.data() && first_block.tokens() > 0 && first_block.heads() > 0 &&
                first_block.channels() > 0 && blocks > 0,
            "{} has {} blocks of the shape [{}, {}, {}], but needs memory, and at least 1 of each", name,
            blocks, first_block.tokens(), first_block.heads(), first_block.channels());
    require_writable(first_block, name);
    const Strides strides = first_block.strides();
    const Index dense = std::max(
        {first_block.tokens() * strides.token, first_block.heads() * strides.head, first_block.channels()});
    require(block_stride == 0 || block_stride >= first_block.channels(),
            "the blocks of {} are {} elements apart, which is less than one head", name, block_stride);
    stride = (block_stride == 0 ? dense : block_stride) * size_of(first_block.type());
    require(blocks <= std::numeric_limits<Index>::max() / std::max(stride, first_block.tokens()),
            "{} has {} blocks, which no memory could hold", name, blocks);
  }

  View block(Index index) const {
    return {static_cast<std::byte*>(first_block.data()) + index * stride, first_block.type(),
            first_block.shape(), first_block.strides()};
  }
  /// The heads of one slot, a row for each.
  kernels::Rows at(Index slot) const {
    kernels::Rows rows = rows_of_token(first_block, slot % first_block.tokens());
    rows.data = static_cast<std::byte*>(rows.data) + slot / first_block.tokens() * stride;
    return rows;
  }

  View first_block;
  Index blocks;
  std::string_view name;
  /// In bytes.
  Index stride;
};

struct Pools {
  explicit Pools(const PagedCache& cache)
      : k(cache.k, cache.blocks, cache.k_block_stride, "the cache's k"),
        v(cache.v, cache.blocks, cache.v_block_stride, "the cache's v") {
    require_shape(cache.v, v.name, {cache.k.tokens(), cache.k.heads(), cache.v.channels()});
  }

  Index block_size() const { return k.first_block.tokens(); }

  Pool k, v;
};

void require_fixed_frequencies(const Angles& angles) {
  require(!angles.origin().stretched,
          "these positions are past the trained length, where the scaling changes the frequencies, but the "
          "keys in a paged cache keep theirs: give every call's angles one fixed length");
}

void require_slots(const Pools& pools, std::span<const std::int64_t> slots, Index tokens,
                   std::pmr::memory_resource* memory) {
  require(std::ssize(slots) == tokens, "there are {} slots for {} new tokens", slots.size(), tokens);
  const Index capacity = pools.k.blocks * pools.block_size();
  std::pmr::vector<std::int64_t> sorted(slots.begin(), slots.end(), memory);
  std::ranges::sort(sorted);
  for (std::size_t index = 0; index < sorted.size(); ++index) {
    const std::int64_t slot = sorted[index];
    require(slot >= -1 && slot < capacity, "slot {} is outside the cache, whose {} blocks hold {} tokens",
            slot, pools.k.blocks, capacity);
    require(slot == -1 || index == 0 || slot != sorted[index - 1], "slot {} is given to two tokens", slot);
  }
}

void write_tokens(Runtime& runtime, ConstView k, ConstView v, const Rotator& rotator, const Pools& pools,
                  std::span<const std::int64_t> slots) {
  const Shape block = pools.k.first_block.shape();
  const bool latent = v.shape() == Shape{};
  require(!latent ||
              (pools.v.first_block.data() == pools.k.first_block.data() && pools.v.stride == pools.k.stride),
          "v is empty, which needs a cache whose values are the first channels of its keys");
  require_shape(k, "k", {k.tokens(), block.heads, block.channels});
  if (!latent) require_shape(v, "v", {k.tokens(), block.heads, pools.v.first_block.channels()});
  require(latent || pools.v.first_block.data() != pools.k.first_block.data(),
          "the cache's values lie within its keys, as in latent attention, so v must be left empty");
  for (const Pool* pool : {&pools.k, &pools.v}) {
    if (pool->blocks > 1) require_apart(pool->block(0), "block 0", pool->block(1), "block 1");
  }
  require_slots(pools, slots, k.tokens(), &runtime.lists);
  // A failure must not leave some tokens written.
  for (Worker& worker : runtime.workers) worker.rows.reserve<float>(block.heads * block.channels);

  share_tokens(runtime, k.shape(), [&](Worker& worker, Span tokens) {
    const kernels::Rows rotated{worker.rows.data(), Type::kF32, block.heads, block.channels};
    for (Index token = tokens.begin; token < tokens.end; ++token) {
      if (slots[token] < 0) continue;
      for_each_piece({0, block.heads}, block.heads / rotator.angles().table().heads(), [&](Span heads) {
        kernels::copy_rotated(rows_of_token(k, token).rows(heads), rotated.rows(heads),
                              rotator.of_token(token, heads.begin, block.heads));
      });
      kernels::convert(rotated, pools.k.at(slots[token]));
      if (!latent) kernels::convert(rows_of_token(v, token), pools.v.at(slots[token]));
    }
  });
}

/// The entries of a sequence's table that its keys need.
std::span<const std::int32_t> blocks_of(const PagedSequence& sequence, Index index, const Pools& pools,
                                        View out) {
  require(sequence.queries >= 0 && sequence.queries <= sequence.keys,
          "sequence {} has {} queries and {} keys, but its keys must count the new tokens too", index,
          sequence.queries, sequence.keys);
  require(sequence.keys == 0 || (sequence.keys - 1) / pools.block_size() < std::ssize(sequence.block_table),
          "sequence {} has {} keys, but its table has only {} blocks of {}", index, sequence.keys,
          sequence.block_table.size(), pools.block_size());
  const auto blocks = sequence.block_table.first(divide_up(sequence.keys, pools.block_size()));
  const bool near_out = may_overlap(out, pools.k.first_block, pools.k.block(pools.k.blocks - 1)) ||
                        may_overlap(out, pools.v.first_block, pools.v.block(pools.v.blocks - 1));
  for (const std::int32_t block : blocks) {
    if (block == kFreed) continue;
    require(block >= 0 && block < pools.k.blocks,
            "the table of sequence {} names block {}, but the cache has the blocks from 0 to {}", index,
            block, pools.k.blocks - 1);
    if (!near_out) continue;
    for (const Pool* pool : {&pools.k, &pools.v}) require_apart(out, "out", pool->block(block), pool->name);
  }
  return blocks;
}

void require_freed_blocks_unseen(std::span<const std::int32_t> table, Index block_size,
                                 const Queries& queries, Index index, std::pmr::memory_resource* memory) {
  if (!std::ranges::contains(table, kFreed)) return;
  std::pmr::vector<Visible> visible(queries.q.tokens(), memory);
  queries.mask.visible({0, queries.q.tokens()}, visible);
  const VisibleRange range(visible);
  for (Index entry = 0; entry < std::ssize(table); ++entry) {
    require(table[entry] != kFreed || range.within(moved({0, block_size}, entry * block_size)).empty(),
            "the table of sequence {} names block -1 as its entry {}, whose keys the mask does not hide",
            index, entry);
  }
}

KeyCoordinates coordinates_of(const PagedSequence& sequence, Index index, Index axes) {
  if (sequence.coordinates.empty() || axes == 0) return {};
  require(std::ssize(sequence.coordinates) == sequence.keys * axes &&
              CoordinatesView(sequence.coordinates.data(), sequence.keys, axes).allFinite(),
          "sequence {} has {} coordinates, but needs finite ones for {} keys x {} axes", index,
          sequence.coordinates.size(), sequence.keys, axes);
  return {.fresh = sequence.coordinates.data(), .axes = axes};
}

/// `axes` is 0 if the angles are only a stand-in.
void attend_paged(Runtime& runtime, ConstView q, const Angles& angles, Index axes, const PagedCache& cache,
                  std::span<const PagedSequence> batch, View out, const AttendOptions& options) {
  const Pools pools(cache);
  const Qkv shapes{q, cache.k.tokens({}), cache.v.tokens({})};
  require_shapes(shapes, out, options);
  require_angles_for(angles, q, "q");
  require_fixed_frequencies(angles);
  require(cache.k.heads() % angles.table().heads() == 0,
          "the cache has {} heads, but needs a multiple of the rotary table's {}", cache.k.heads(),
          angles.table().heads());
  require(!options.query_angles,
          "over a paged cache the angles are the queries' own, so give no query_angles");
  require(!options.key_norm, "the keys in a paged cache are read as they are: give key_norm to append()");

  const Rotator as_stored = Rotator::none(angles, &runtime.lists);
  std::pmr::vector<Queries> queries(&runtime.lists);
  std::pmr::vector<KeySource> sources(&runtime.lists);
  queries.reserve(batch.size());
  sources.reserve(batch.size());
  SourceAttention attention(runtime);
  Span tokens;
  for (const PagedSequence& sequence : batch) {
    const Index index = &sequence - batch.data();
    sources.push_back({cache.k, cache.v, as_stored, blocks_of(sequence, index, pools, out), pools.k.stride,
                       pools.v.stride});
    require(sequence.queries <= q.tokens() - tokens.end,
            "q has {} tokens, but the sequences have more queries", q.tokens());
    tokens = moved({0, sequence.queries}, tokens.end);
    const Qkv own{q.tokens(tokens), shapes.k, shapes.v};
    const KeySide keys = cached_key_side(own, sequence.keys, coordinates_of(sequence, index, axes),
                                         sequence.mask, sequence.key_bias, options);
    queries.emplace_back(own.q, angles, tokens.begin, keys,
                         results_of(out, options.log_sum_exp).part(tokens, {0, out.heads()}), options,
                         &runtime.lists);
    require_freed_blocks_unseen(sources.back().page_table, pools.block_size(), queries.back(), index,
                                &runtime.lists);
    attention.add(queries.back(), sources.back());
  }
  require(tokens.end == q.tokens(), "q has {} tokens, but the sequences have {} queries", q.tokens(),
          tokens.end);
  attention.run();
}

}  // namespace

void append(Context& cpu, ConstView k, ConstView v, const Angles& angles, const PagedCache& cache,
            std::span<const std::int64_t> slots, const AppendOptions& options) {
  require_angles_for(angles, k, "k");
  require_fixed_frequencies(angles);
  if (v.shape() == Shape{})
    require_latent_unchanged(angles.table(), cache.v.channels(), options.key_norm.has_value());
  Runtime& runtime = Runtime::of(cpu);
  write_tokens(runtime, k, v, Rotator(angles, &runtime.lists, options.key_norm), Pools(cache), slots);
}

void append(Context& cpu, ConstView k, ConstView v, const PagedCache& cache,
            std::span<const std::int64_t> slots, const AppendOptions& options) {
  append(cpu, k, v, no_rotation(k.channels(), k.tokens()), cache, slots, options);
}

void attend(Context& cpu, ConstView q, const Angles& angles, const PagedCache& cache,
            std::span<const PagedSequence> batch, View out, const AttendOptions& options) {
  attend_paged(Runtime::of(cpu), q, angles, angles.table().axes(), cache, batch, out, options);
}

void attend(Context& cpu, ConstView q, const PagedCache& cache, std::span<const PagedSequence> batch,
            View out, const AttendOptions& options) {
  attend_paged(Runtime::of(cpu), q, no_rotation(q.channels(), q.tokens()), 0, cache, batch, out, options);
}

}  // namespace polyrope
