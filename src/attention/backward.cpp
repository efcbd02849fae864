// Plans the backward pass. A task packs one key head of one segment, and takes every few of its tiles. Where
// several share a head, each sums the keys' gradients on its own, and they are added in order. The cuts
// follow from the shapes alone, so the thread count changes no bit.
#include "polyrope/backward.h"

#include <algorithm>
#include <utility>

#include "attention/backward_tile.h"
#include "attention/key_centre.h"
#include "attention/key_source.h"
#include "base/require.h"
#include "runtime/runtime.h"

namespace polyrope {
namespace {

void require_followed(const Queries& queries, const AttendOptions& options) {
  const std::pair<bool, std::string_view> unfollowed[] = {
      {queries.soft_cap > 0, "a soft cap"},
      {!options.key_bias.empty(), "key_bias"},
      {!options.sinks.empty(), "sinks"},
      {options.query_norm || options.key_norm, "QK norm"},
      {options.alibi || options.relative, "ALiBi or relative positions"},
      {!queries.mask.reach().empty(), "a reach"},
      {options.precision == Type::kInt8, "int8"}};
  for (const auto& [given, name] : unfollowed) require(!given, "the backward pass does not follow {}", name);
}

void require_gradients(const Qkv& in, const Attended& attended, const QkvGradients& gradients) {
  const Shape shape{in.q.tokens(), in.q.heads(), in.v.channels()};
  require_shape(attended.out, "out", shape);
  require_shape(attended.out_grad, "out_grad", shape);
  require(std::ssize(attended.log_sum_exp) == shape.tokens * shape.heads,
          "log_sum_exp has {} values, but needs {} queries x {} heads", attended.log_sum_exp.size(),
          shape.tokens, shape.heads);
  const std::pair<ConstView, std::string_view> tensors[] = {{gradients.q, "q_grad"},
                                                            {gradients.k, "k_grad"},
                                                            {gradients.v, "v_grad"},
                                                            {in.q, "q"},
                                                            {in.k, "k"},
                                                            {in.v, "v"},
                                                            {attended.out, "out"},
                                                            {attended.out_grad, "out_grad"}};
  for (std::size_t index = 0; index < 3; ++index) {
    const auto& [gradient, name] = tensors[index];
    require_shape(gradient, name, tensors[index + 3].first.shape());
    require_writable(gradient, name);
    for (const auto& [other, other_name] : std::span(tensors).subspan(index + 1))
      require_apart(gradient, name, other, other_name);
  }
}

class Backward {
 public:
  Backward(Runtime& runtime, const Queries& queries, const KeySource& source, const Attended& attended,
           const QkvGradients& gradients)
      : runtime_(runtime), queries_(queries), source_(source), attended_(attended), gradients_(gradients) {}

  void run() {
    constexpr Index kWantedTasks = 16, kMostShares = 4, kLeastTilesPerShare = 4;
    std::pmr::vector<Head> heads(&runtime_.lists);
    std::pmr::vector<std::pair<Index, Index>> tasks(&runtime_.lists);
    Index floats = 0;
    for (Index segment = 0; segment < queries_.mask.segments(); ++segment) {
      Head head{.tokens = queries_.mask.queries_of_segment(segment),
                .slots = queries_.mask.keys_of_segment(segment)};
      head.tiling = tiling_of(runtime_.gemm(), queries_, head.tokens.size(), head.slots.size());
      const Index wanted =
          kWantedTasks * head.slots.size() / std::max<Index>(queries_.key_heads * queries_.mask.keys(), 1);
      head.shares = std::clamp<Index>(std::min(wanted, head.tiles() / kLeastTilesPerShare), 1, kMostShares);
      for (; head.key_head < queries_.key_heads; ++head.key_head) {
        head.first_float = floats;
        if (head.shares > 1) floats += head.shares * floats_of(head);
        for (Index share = 0; share < head.shares; ++share) tasks.emplace_back(std::ssize(heads), share);
        heads.push_back(head);
      }
    }

    auto* shared = runtime_.partials.reserve<float>(floats);
    runtime_.run(std::ssize(tasks), [&](Worker& worker, Index task) {
      const auto [index, share] = tasks[task];
      const Head& head = heads[index];
      float* sums = head.shares == 1 ? worker.key_grad.reserve<float>(floats_of(head))
                                     : shared + head.first_float + share * floats_of(head);
      run_share(worker, head, share, sums);
      if (head.shares == 1) finish(worker, head, sums);
    });
    runtime_.run(floats == 0 ? 0 : std::ssize(heads), [&](Worker& worker, Index index) {
      if (heads[index].shares > 1) finish(worker, heads[index], shared + heads[index].first_float);
    });
  }

 private:
  /// One key head of one segment.
  struct Head {
    Span tokens;
    Span slots;
    Tiling tiling;
    Index key_head = 0;
    Index shares = 1;
    /// Where the sums of its shares begin, if there are several.
    Index first_float = 0;

    Index tiles() const { return divide_up(tokens.size(), tiling.tokens); }
    Index blocks() const { return divide_up(slots.size(), kBlockKeys); }
    Index block_width() const {
      return std::min(round_up(slots.size(), kernels::kOneDnnPadding.columns), kBlockKeys);
    }
  };

  Index rows_for(ConstView tensor) const { return round_up(tensor.channels(), kernels::kOneDnnPadding.rows); }
  Index floats_of(const Head& head) const {
    return head.blocks() * head.block_width() * (rows_for(source_.k) + rows_for(source_.v));
  }
  /// A block's transposed gradients within a share's sums: the keys', and then the values'.
  std::pair<kernels::Rows, kernels::Rows> sums_of(const Head& head, Index block, float* sums) const {
    const Index width = head.block_width();
    float* keys = sums + block * width * (rows_for(source_.k) + rows_for(source_.v));
    return {{keys, Type::kF32, source_.k.channels(), width},
            {keys + width * rows_for(source_.k), Type::kF32, source_.v.channels(), width}};
  }

  /// A block's forms, not yet given memory.
  BackwardBlock block_of(const Head& head, Index index) const {
    const auto layout = [&](Index key_width, Index value_width) {
      return KeyBlock::layout(head.tiling.packed_type, piece(head.slots, kBlockKeys, index), key_width,
                              value_width, runtime_.gemm().packs_for_onednn());
    };
    BackwardBlock block{layout(source_.k.channels(), 1), layout(source_.v.channels(), source_.k.channels())};
    if (!head.tiling.scheme) return block;
    block.quantized_scoring.emplace(*head.tiling.scheme, block.scoring);
    // What meets values is taken to be positive, which the scores' gradients are not.
    block.quantized_swapped.emplace(*head.tiling.scheme, block.swapped)
        .values.emplace(*head.tiling.scheme, kernels::Role::kKeys, block.swapped.values,
                        block.swapped.page_offsets, Span{0, source_.k.channels()});
    return block;
  }

  template <class Visit>
  static void for_each_form(BackwardBlock& block, const Visit& visit) {
    visit(block.scoring);
    visit(block.swapped);
    if (block.quantized_scoring) visit(*block.quantized_scoring);
    if (block.quantized_swapped) visit(*block.quantized_swapped);
  }

  void pack(Worker& worker, const Head& head, BackwardBlock& block) const {
    KeyBlock& scoring = block.scoring;
    const Span slots = scoring.slots();
    if (queries_.precision != kernels::Precision::kF32)
      source_.find_centre(worker, head.key_head, head.slots, scoring);
    const kernels::Rows keys{worker.scores.reserve<float>(slots.size() * source_.k.channels()), Type::kF32,
                             slots.size(), source_.k.channels()};
    kernels::copy_rotated(rows_of_head(source_.k, head.key_head).rows(slots), keys,
                          source_.rotator.forward(slots.begin, head.key_head, queries_.key_heads));
    kernels::write_rows(keys, block.swapped.values, 0);
    add_centre(keys, scoring.centre, -1);
    kernels::write_columns(keys, scoring.keys, 0);
    kernels::write_columns(rows_of_head(source_.v, head.key_head).rows(slots), block.swapped.keys, 0);
  }

  void run_share(Worker& worker, const Head& head, Index share, float* sums) const {
    std::fill_n(sums, floats_of(head), 0.0F);
    std::vector<BackwardBlock> blocks;
    blocks.reserve(head.blocks());
    Index bytes = 0;
    for (Index index = 0; index < head.blocks(); ++index)
      for_each_form(blocks.emplace_back(block_of(head, index)),
                    [&](const auto& form) { bytes += form.bytes(); });
    std::byte* memory = worker.packed.reserve(bytes);
    std::fill_n(memory, bytes, std::byte{0});  // a weight of zero must not meet NaN in the padding
    for (Index index = 0; index < head.blocks(); ++index) {
      BackwardBlock& block = blocks[index];
      for_each_form(block, [&](auto& form) { form.place(std::exchange(memory, memory + form.bytes())); });
      std::tie(block.key_grad, block.value_grad) = sums_of(head, index, sums);
      pack(worker, head, block);
    }
    for (Index tile = share; tile < head.tiles(); tile += head.shares) {
      backward_tile(worker,
                    {.queries = &queries_,
                     .tokens = piece(head.tokens, head.tiling.tokens, tile),
                     .key_head = head.key_head},
                    blocks, attended_, gradients_.q);
    }
  }

  /// Adds up the head's shares, and writes the gradients of its keys and values.
  void finish(Worker& worker, const Head& head, float* sums) const {
    const Index floats = floats_of(head);
    for (Index share = 1; share < head.shares; ++share)
      kernels::add_scaled({sums + share * floats, Type::kF32, 1, floats}, 1, {sums, Type::kF32, 1, floats});
    for (Index index = 0; index < head.blocks(); ++index) {
      const Span slots = piece(head.slots, kBlockKeys, index);
      const auto write = [&](kernels::Rows transposed, const kernels::RotationArgs& rotation, View to) {
        const kernels::Rows rows{worker.scores.reserve<float>(slots.size() * transposed.count), Type::kF32,
                                 slots.size(), transposed.count};
        kernels::transpose_words(transposed.data, transposed.stride, rows.width, rows.count, rows.data,
                                 rows.stride);
        kernels::rotate(rows, rotation);
        kernels::convert(rows, rows_of_head(to, head.key_head).rows(slots));
      };
      const auto [keys, values] = sums_of(head, index, sums);
      write(keys, source_.rotator.transposed(slots.begin, head.key_head, queries_.key_heads), gradients_.k);
      write(values, {}, gradients_.v);
    }
  }

  Runtime& runtime_;
  const Queries& queries_;
  const KeySource& source_;
  const Attended& attended_;
  const QkvGradients& gradients_;
};

}  // namespace

void attend_backward(Context& cpu, const Qkv& in, const Angles& angles, const Attended& attended,
                     const QkvGradients& gradients, const AttendOptions& options) {
  require_inputs(in, options);
  require_gradients(in, attended, gradients);
  Runtime& runtime = Runtime::of(cpu);
  const Angles& query_angles = angles_of_queries(in, angles, options);
  const Queries queries(
      in.q, query_angles, query_angles.tokens() - in.q.tokens(),
      {in.k.shape(), options.mask, {}, KeyCoordinates::of(angles), precision_of(in, options)},
      {View(nullptr, Type::kF32, attended.out.tokens({}).shape())}, options, &runtime.lists);
  require_followed(queries, options);
  const Rotator rotator(angles, &runtime.lists);
  const KeySource source{in.k, in.v, rotator};
  runtime.start_call();
  Backward(runtime, queries, source, attended, gradients).run();
}

}  // namespace polyrope
