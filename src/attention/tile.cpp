#include "attention/tile.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "attention/alibi.h"
#include "attention/relative.h"
#include "kernels/denormals.h"
#include "kernels/softmax.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

using kernels::kColumnGroup;
using kernels::Rows;

constexpr float kUnseen = -std::numeric_limits<float>::infinity();

/// Where int8 would blur a tile's worst score by more than this, 4.5% of its weight, a finer type runs.
constexpr float kScoreTolerance = 0.045F * std::numbers::log2e_v<float>;

double query_gain_at(const QueryGain& gain, double position) {
  if (gain.beta == 0) return 1;
  return 1 + gain.beta * std::log1p(std::floor(std::max(position + gain.offset, 0.0) / gain.period));
}

/// Where a mask cuts through a block, rows go in strips of about this many, each over its own keys alone.
constexpr Index kStripRows = 24;

/// What some queries see between them, and what each of them sees.
struct Sight {
  Span sinks;
  Span recent;
  Span by_all{0, std::numeric_limits<Index>::max()};

  bool all_see(Span slots) const { return clamp(slots, by_all) == slots; }
};

Sight sight_of(std::span<const Visible> queries) {
  Sight sight;
  for (const Visible& visible : queries) {
    sight.sinks = hull(sight.sinks, visible.sinks);
    sight.recent = hull(sight.recent, visible.recent);
    sight.by_all = visible.seen ? Span{} : clamp(visible.recent, sight.by_all);
  }
  return sight;
}

class TileLoop {
 public:
  TileLoop(Worker& worker, const Tile& tile)
      : worker_(worker),
        tile_(tile),
        queries_(*tile.queries),
        method_(worker.multiplier.method_for(tile.rows(), queries_.q.channels(),
                                             tile_precision(queries_, !tile.codes.empty()),
                                             !tile.codes.empty())),
        ragged_method_(worker.multiplier.in_lanes(method_)),
        visible_(worker.visibility.reserve<Visible>(tile.tokens.size()), tile.tokens.size()) {
    auto* statistics = worker.softmax.reserve<float>(3 * tile.rows());
    softmax_ = {
        .references = statistics,
        .sums = statistics + tile.rows(),
        .weighted = method_.matrix(worker.weighted, Type::kF32, round_up(value_width(), kColumnGroup)),
        .coarse = queries_.precision != Type::kF32};
    factors_ = statistics + 2 * tile.rows();
    std::fill_n(softmax_.references, tile.rows(), kernels::RunningSoftmax::kNoReference);
    std::fill_n(softmax_.sums, tile.rows(), 0.0F);
    if (queries_.alibi) alibi_.emplace(worker, tile);
    if (queries_.relative) relative_.emplace(worker, tile, method_);
  }

  void run(const Results& results) {
    queries_.mask.visible(tile_.tokens, visible_);
    const Sight sight = sight_of(visible_);
    if (sight.sinks.end < sight.recent.begin) {
      attend_slots(sight.sinks, sight);
      attend_slots(sight.recent, sight);
    } else {
      attend_slots(hull(sight.sinks, sight.recent), sight);
    }
    finish(results);
  }

 private:
  Index value_width() const { return queries_.results.out.channels(); }

  kernels::CodeSlot* key_codes(Index block) const {
    return block < std::ssize(tile_.codes) ? &tile_.codes[block].keys : nullptr;
  }
  kernels::CodeSlot* value_codes(Index block) const {
    return tile_.codes.empty() || !tile_.codes[block].values ? nullptr : &*tile_.codes[block].values;
  }

  void attend_slots(Span slots, const Sight& sight) {
    if (slots.empty()) return;
    const auto blocks = tile_.blocks;
    auto block = std::partition_point(blocks.begin(), blocks.end(),
                                      [&](const KeyBlock& b) { return b.slots().end <= slots.begin; });
    for (; block != blocks.end() && block->first_slot < slots.end; ++block) {
      if (!started_ || block->shift != shift_) load_queries(block->shift);
      block_ = *block;
      if (tile_.pack) (*tile_.pack)(worker_, tile_.key_head, block_);
      const Span part = clamp(slots, block->slots());
      if (sight.all_see(part) || !attend_in_strips(block - blocks.begin(), part)) {
        attend_block(part.size() == kBlockKeys ? method_ : ragged_method_, {0, tile_.rows()},
                     block - blocks.begin(), part, sight);
      }
      started_ = true;
    }
  }

  /// False, having done nothing, if each strip would have to prepare the block anew.
  bool attend_in_strips(Index block, Span slots) {
    kernels::Method method = ragged_method_;
    if (method.onednn || tile_.rows() <= kStripRows || (method.coding && tile_.codes.empty()) || alibi_ ||
        relative_ || !block_.values.data) {
      return false;
    }
    const Index group = queries_.group_size;
    for_each_piece({0, tile_.tokens.size()}, std::max<Index>(kStripRows / group, 1), [&](Span tokens) {
      const Span rows{tokens.begin * group, tokens.end * group};
      const Sight sight = sight_of(visible_.subspan(tokens.begin, tokens.size()));
      const Span part = hull(clamp(sight.sinks, slots), clamp(sight.recent, slots));
      method.rows = method.padded_rows = rows.size();
      if (!part.empty()) return attend_block(method, rows, block, part, sight);
      if (!started_)
        std::fill_n(static_cast<float*>(softmax_.weighted.at(rows.begin)),
                    rows.size() * softmax_.weighted.width, 0.0F);
    });
    return true;
  }

  /// Copies the queries in, scaled for a softmax in base 2, and rotated. Keys that have moved by a shift
  /// are met by turning the queries the other way.
  void load_queries(Index shift) {
    const QueryGain& gain = queries_.rotator.angles().table().query_gain;
    for (Index token = 0; token < tile_.tokens.size(); ++token) {
      const double position = *queries_.coordinates_of_query(tile_.tokens.begin + token);
      factors_[token] =
          static_cast<float>(queries_.scale * query_gain_at(gain, position) * std::numbers::log2e);
    }

    const Rows q = method_.matrix(worker_.rows, Type::kF32, queries_.q.channels());
    const Span heads = queries_.group_of(tile_.key_head);
    const kernels::Turn turn = queries_.rotator.forward(queries_.first_angle + tile_.tokens.begin,
                                                        tile_.key_head, queries_.key_heads);
    const auto input = [&](Index member) {
      return rows_of_head(queries_.q, heads.begin + member).rows(tile_.tokens);
    };
    for (Index member = 0; member < heads.size(); ++member) {
      kernels::copy_turned(input(member), q.every(heads.size(), member), relative_ ? kernels::Turn{} : turn,
                           {factors_});
    }
    if (relative_) {
      relative_->prepare_queries(q, factors_);
      for (Index member = 0; member < heads.size(); ++member)
        kernels::turn(q.every(heads.size(), member), turn);
    }
    if (shift != KeyBlock::kUnshifted) {
      kernels::turn(q, queries_.shifts->backward(shift, tile_.key_head, queries_.key_heads, 1));
    }
    q_ = method_.operand(q, worker_.narrow_rows);
    coded_q_ = method_.codes_of(q, worker_.narrow_rows);
    shift_ = shift;
  }

  void attend_block(const kernels::Method& method, Span rows, Index index, Span slots, const Sight& sight) {
    const KeyBlock& block = block_;
    const std::byte* next =
        index + 1 < std::ssize(tile_.blocks) ? tile_.blocks[index + 1].first_key() : nullptr;
    const Index slot_to_lane = block.lanes.begin - block.first_slot;
    const Span live = moved(slots, slot_to_lane);
    const Span lanes = method.widened(live);
    const Span channels{0, q_.width};

    const Rows scores = method.matrix(worker_.scores, Type::kF32, lanes.size());
    worker_.multiplier.multiply(
        method, {.a = q_.rows(rows),
                 .b = block.keys,
                 .depth = channels,
                 .live = channels,
                 .columns = lanes,
                 .c = scores,
                 .tolerance = kScoreTolerance,
                 .coded_a = coded_q_ ? std::optional(coded_q_->rows(rows)) : std::nullopt,
                 .slot = key_codes(index),
                 .next = block.values.data ? block.values.data + block.values.row_offset(live.begin) : next,
                 .next_slot = value_codes(index),
                 .upcoming = tile_.upcoming});
    const Span live_columns = moved(live, -lanes.begin);
    if (alibi_) alibi_->apply(scores.columns(live_columns), slots);
    if (relative_) relative_->add_scores(scores.columns(live_columns), slots);
    const bool all_seen = sight.all_see(slots);
    if (!all_seen || live != lanes) hide_unseen(scores, rows.begin, moved(lanes, -slot_to_lane), slots);

    const Rows weights =
        method.type == Type::kF32 ? scores : method.matrix(worker_.narrow_weights, method.type, lanes.size());
    const kernels::RunningSoftmax softmax = softmax_.rows(rows);
    kernels::update_softmax(scores, weights, softmax);
    worker_.multiplier.multiply(method, {.a = weights,
                                         .b = block.values.data ? block.values : latent_values(block, live),
                                         .depth = lanes,
                                         .live = live,
                                         .columns = {0, value_width()},
                                         .c = softmax.weighted,
                                         .accumulate = started_,
                                         .role = kernels::Role::kValues,
                                         .hides_rows = !all_seen,
                                         .slot = value_codes(index),
                                         .next = next,
                                         .next_slot = key_codes(index + 1),
                                         .upcoming = tile_.upcoming});
    if (relative_) relative_->add_values(weights.columns(live_columns), slots, softmax.weighted);
  }

  /// The columns of `scores` stand for the slots `columns`, of which only `live` hold keys.
  void hide_unseen(Rows scores, Index first_row, Span columns, Span live) const {
    for (Index row = 0; row < scores.count; ++row) {
      const Visible& visible = visible_[(first_row + row) / queries_.group_size];
      const auto score = [&](Index slot) {
        return static_cast<float*>(scores.at(row, slot - columns.begin));
      };
      const Span sinks = clamp(visible.sinks, live);
      const Span recent = clamp(visible.recent, {sinks.end, live.end});
      std::fill(score(columns.begin), score(sinks.begin), kUnseen);
      std::fill(score(sinks.end), score(recent.begin), kUnseen);
      std::fill(score(recent.end), score(columns.end), kUnseen);
      if (visible.seen) {
        std::transform(score(recent.begin), score(recent.end), visible.seen + recent.begin,
                       score(recent.begin),
                       [](float value, std::uint8_t seen) { return seen != 0 ? value : kUnseen; });
      }
    }
  }

  /// The keys' first channels, as one panel with a row for each token.
  kernels::Panels latent_values(const KeyBlock& block, Span live) const {
    const Index stride = round_up(value_width(), kColumnGroup);
    const Rows rows{worker_.unpacked.reserve<float>(kBlockKeys * stride), Type::kF32, kBlockKeys,
                    value_width(), stride};
    kernels::read_columns(block.keys, live, rows.rows(live));
    return kernels::Panels::plain(rows);
  }

  void finish(const Results& results) const {
    const Index group = queries_.group_size;
    const Rows weighted = softmax_.weighted.columns({0, value_width()});
    for (Index row = 0; row < tile_.rows(); ++row) {
      const float sum = softmax_.sums[row];
      if (sum == 0) std::fill_n(static_cast<float*>(weighted.at(row)), weighted.width, 0.0F);
      factors_[row] = sum == 0 ? 0 : 1 / sum;
      if (results.log_sum_exp) {
        results.log_sum_exp[row / group * results.log_sum_exp_stride + row % group] =
            static_cast<float>(softmax_.references[row] * std::numbers::ln2 + std::log(sum));
      }
    }
    for (Index head = 0; head < group; ++head) {
      kernels::convert(weighted.every(group, head), rows_of_head(results.out, head),
                       {factors_ + head, group});
    }
  }

  Worker& worker_;
  const Tile& tile_;
  const Queries& queries_;
  const kernels::Method method_;
  /// For a part of a block, which oneDNN would have to copy and pad.
  const kernels::Method ragged_method_;
  std::span<Visible> visible_;
  kernels::RunningSoftmax softmax_;
  float* factors_;
  std::optional<TileAlibi> alibi_;
  std::optional<TileRelative> relative_;
  KeyBlock block_;
  kernels::ConstRows q_;
  std::optional<kernels::CodedRows> coded_q_;
  Index shift_ = KeyBlock::kUnshifted;
  bool started_ = false;
};

}  // namespace

Tiling tiling_of(const kernels::Multiplier& multiplier, const Queries& queries, Index tokens, Index keys) {
  constexpr Index kRows = 128;
  // Half of each tile on the diagonal is masked, which in a short prompt is much of the work.
  const Index rows = queries.mask.causal() && keys <= 2 * kBlockKeys ? kRows / 2 : kRows;
  const Index step = std::max<Index>(rows / queries.group_size, 1);
  // A lone tile has nobody to share with, and too few rows to repay int8's longer preparation.
  if (tokens <= step) return {step};
  return {step,
          multiplier.method_for(step * queries.group_size, queries.q.channels(), queries.precision).coding};
}

Type tile_precision(const Queries& queries, bool shares_codes) {
  return queries.precision == Type::kInt8 && !shares_codes ? Type::kBf16 : queries.precision;
}

void attend_tile(Worker& worker, const Tile& tile, const Results& results) {
  [[maybe_unused]] const kernels::FlushDenormals flush;
  TileLoop(worker, tile).run(results);
}

}  // namespace polyrope
