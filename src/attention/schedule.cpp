#include "attention/schedule.h"

#include <algorithm>
#include <numeric>

#include "attention/merge.h"

namespace polyrope {
namespace {

/// Keys are split until a sequence has about this many tasks, enough for 64 cores...
constexpr Index kWantedTasks = 128;
/// ...but no finer than this, below which loading the queries and merging would show.
constexpr Index kLeastBlocksPerTask = 2;
/// Splitting a tile of many rows costs up to 8%, so a few more tasks are not worth it.
constexpr Index kLeastPartsOfTallTiles = 4;
/// With more tasks than this, a thread that gets a long one last holds nobody up for long.
constexpr Index kTasksToEvenOut = 6;

}  // namespace

void Schedule::add(const Tile& whole) {
  if (whole.tokens.empty()) return;
  const Index blocks = std::ssize(whole.blocks);
  const Index keys = blocks == 0 ? 0 : whole.blocks.back().slots().end - whole.blocks.front().first_slot;
  const Tiling tiling = whole.in_place()
                            ? Tiling{whole.tokens.size()}
                            : tiling_of(runtime_.gemm(), *whole.queries, whole.tokens.size(), keys);
  const Index step = tiling.tokens;
  const Index tiles = divide_up(whole.tokens.size(), step);
  const Index parts = kWantedTasks / (tiles * whole.queries->key_heads);
  const Index wanted_parts = tiles > 1 && parts < kLeastPartsOfTallTiles ? 1 : std::max<Index>(parts, 1);
  const Index blocks_per_task = std::max(divide_up(blocks, wanted_parts), kLeastBlocksPerTask);

  const Index first_quantized = std::ssize(quantized_);
  add_quantized(whole, tiling.scheme);
  const auto quantized_of = [&](Span part) {
    return std::ssize(quantized_) == first_quantized ? Span{} : moved(part, first_quantized);
  };

  // Under a causal mask the last tiles are the longest, and long tasks should start first.
  for (Index index = tiles - 1; index >= 0; --index) {
    Tile tile = whole;
    tile.tokens = piece(whole.tokens, step, index);
    if (blocks <= blocks_per_task) {
      tasks_.push_back({.tile = tile, .quantized = quantized_of({0, blocks})});
      continue;
    }
    const Index first_task = tasks();
    for_each_piece({0, blocks}, blocks_per_task, [&](Span part) {
      tile.blocks = whole.blocks.subspan(part.begin, part.size());
      tile.counts_sinks = part.begin == 0;
      tasks_.push_back({tile, partial_floats_, quantized_of(part)});
      partial_floats_ +=
          round_up(tile.rows() * (whole.queries->results.out.channels() + 1), kernels::kColumnGroup);
    });
    splits_.push_back({first_task, tasks()});
  }
  waves_.back().tasks.end = tasks();
}

void Schedule::add_quantized(const Tile& whole, std::optional<kernels::QuantScheme> scheme) {
  if (waves_.empty() || waves_.back().bytes >= kWaveBytesPerThread * runtime_.threads()) {
    waves_.push_back(
        {.tasks = {tasks(), tasks()}, .quantized = {std::ssize(quantized_), std::ssize(quantized_)}});
  }
  if (!scheme) return;
  for (const KeyBlock& block : whole.blocks)
    waves_.back().bytes += quantized_.emplace_back(*scheme, block).bytes();
  waves_.back().quantized.end = std::ssize(quantized_);
}

Results Schedule::partial_results(const Task& task) const {
  const Queries& queries = *task.tile.queries;
  const Shape shape{task.tile.tokens.size(), queries.group_size, queries.results.out.channels()};
  float* memory = reinterpret_cast<float*>(runtime_.partials.data()) + *task.partial;
  return {View(memory, shape), memory + task.tile.rows() * shape.channels};
}

/// Head by head, so that threads share keys in the cache; but with few tasks a thread, all the longest first.
void Schedule::order(Span tasks) {
  order_.resize(tasks.size());
  std::iota(order_.begin(), order_.end(), tasks.begin);
  if (tasks.size() > kTasksToEvenOut * runtime_.threads()) return;
  std::ranges::sort(order_, std::less(),
                    [&](Index task) { return std::pair(-tasks_[task].tile.tokens.end, task); });
}

void Schedule::run_task(Worker& worker, Index index) {
  Task& task = tasks_[index];
  task.tile.quantized = std::span(quantized_).subspan(task.quantized.begin, task.quantized.size());
  const Results results = task.partial ? partial_results(task) : task.tile.results();
  attend_tile(worker, task.tile, results);
  if (task.partial) parts_[index] = {results.out, std::span(results.log_sum_exp, task.tile.rows())};
}

void Schedule::run() {
  runtime_.partials.reserve<float>(partial_floats_);
  parts_.resize(splits_.empty() ? 0 : tasks_.size());
  order_.reserve(tasks_.size());
  for (const Wave& wave : waves_) runtime_.quantized.reserve(wave.bytes);
  for (const Wave& wave : waves_) {
    std::byte* memory = runtime_.quantized.data();
    for (Index index = wave.quantized.begin; index < wave.quantized.end;
         memory += quantized_[index++].bytes())
      quantized_[index].place(memory);
    order(wave.tasks);
    runtime_.run(wave.tasks.size(), [&](Worker& worker, Index index) { run_task(worker, order_[index]); });
  }
  runtime_.run(std::ssize(splits_), [&](Worker& worker, Index index) {
    const Span split = splits_[index];
    const Tile& tile = tasks_[split.begin].tile;
    merge_tokens(worker, std::span(parts_).subspan(split.begin, split.size()), {0, tile.tokens.size()},
                 tile.results());
  });
  tasks_.clear();
  quantized_.clear();
  waves_.clear();
  splits_.clear();
  partial_floats_ = 0;
}

}  // namespace polyrope
