#include "polyrope/cache.h"

#include <algorithm>
#include <utility>

#include "base/require.h"
#include "cache/positions.h"
#include "coordinates/draft_tree.h"
#include "coordinates/provenance.h"

namespace polyrope {
namespace {

CacheOptions checked(CacheOptions options) {
  constexpr Index kMaxLayersOrHeads = 4096;
  const auto require_up_to = [](std::string_view name, Index value, Index limit) {
    require(value >= 1 && value <= limit, "a cache's {} is {}, but the limit is from 1 to {}", name, value,
            limit);
  };
  require(!options.latent || options.value_dim > 0, "a latent cache needs value_dim, the latent's width");
  if (options.value_dim == 0) options.value_dim = options.head_dim;
  require_up_to("layers", options.layers, kMaxLayersOrHeads);
  require_up_to("heads", options.heads, kMaxLayersOrHeads);
  require_up_to("head_dim", options.head_dim, kMaxHeadDim);
  require_up_to("value_dim", options.value_dim, options.latent ? options.head_dim : kMaxHeadDim);
  require(options.type != Type::kInt4, "a cache's type is f32, bf16, f16 or int8, not {}",
          name_of(options.type));
  return options;
}

/// Edits copies of the layers, then the sequence, and keeps both only if nothing threw.
template <class EditRuns, class EditSequence>
void edit(KvCache::State& cache, Index first_slot, const EditRuns& edit_runs,
          const EditSequence& edit_sequence) {
  std::vector<Layer> layers = cache.layers;
  for (Layer& layer : layers) edit_runs(layer.runs);
  edit_sequence();
  cache.layers = std::move(layers);
  cache.first_edited = std::min(cache.first_edited, first_slot);
  note_edit(cache);
}

/// From slot `first` on, tokens move this much further than those before them.
struct Move {
  Index first = 0;
  Eigen::RowVectorXd by;
};

/// The moves that take the tokens after `removed` from their coordinates in `before` to those in `after`.
std::vector<Move> moves_between(const Sequence& before, const Sequence& after, Span removed) {
  std::vector<Move> moves;
  Eigen::RowVectorXd so_far = Eigen::RowVectorXd::Zero(after.coordinates().cols());
  for (Index slot = 0; slot < after.tokens(); ++slot) {
    const auto from = before.coordinates().row(slot < removed.begin ? slot : slot + removed.size());
    const auto to = after.coordinates().row(slot);
    if (same_position(from + so_far, to)) continue;
    moves.push_back({slot, to - from - so_far});
    so_far += moves.back().by;
  }
  return moves;
}

}  // namespace

KvCache::State::State(const Convention& convention, const CacheOptions& options)
    : options(checked(options)),
      sequence(convention, {.token_limit = options.token_limit}),
      layers(options.layers) {}

KvCache::KvCache(const Convention& convention, const CacheOptions& options)
    : state_(std::make_unique<State>(convention, options)) {}

KvCache::KvCache(const CacheOptions& options)
    : KvCache({.name = "no rotation",
               .rotary = {.head_dim = static_cast<int>(checked(options).head_dim), .width = 0}},
              options) {}

KvCache::KvCache(std::unique_ptr<State> state) : state_(std::move(state)) {}
KvCache::KvCache(KvCache&&) noexcept = default;
KvCache& KvCache::operator=(KvCache&&) noexcept = default;
KvCache::~KvCache() = default;

const CacheOptions& KvCache::options() const { return state_->options; }

Index KvCache::tokens() const { return state_->sequence.tokens(); }

const Sequence& KvCache::sequence() const { return state_->sequence; }

std::size_t KvCache::bytes() const {
  std::size_t bytes = 0;
  for (const Layer& layer : state_->layers) {
    for_each_page(std::span(layer.runs),
                  [&](std::span<const Run> runs) { bytes += runs.front().page->bytes(); });
  }
  return bytes;
}

KvCache KvCache::fork() const { return KvCache(std::make_unique<State>(*state_)); }

void KvCache::truncate(Index tokens) {
  const bool shortens = tokens < this->tokens();
  state_->sequence.truncate(tokens);
  for (Layer& layer : state_->layers) truncate_runs(layer.runs, tokens);
  if (tokens <= state_->first_edited) state_->first_edited = State::kUnedited;
  if (shortens) note_edit(*state_);
}

bool KvCache::rewind(Index tokens) {
  if (tokens > std::min(this->tokens(), state_->first_edited)) return false;
  truncate(tokens);
  // Tokens that were removed from the end have left the cursor past them.
  if (const double cursor = cursor_after(sequence().cursors(), tokens); cursor != sequence().cursor()) {
    CachedSequence::restore_cursor(state_->sequence, cursor);
    note_edit(*state_);
  }
  return true;
}

void KvCache::remove(Span slots, Gap gap) {
  Sequence shortened = sequence();
  shortened.remove(slots, gap);
  if (slots.empty()) return;
  const std::vector<Move> moves =
      gap == Gap::kClose ? moves_between(sequence(), shortened, slots) : std::vector<Move>();
  // Copying the shorter sequence back allocates nothing, and keeps the room that decode has reserved.
  edit(
      *state_, moves.empty() ? slots.begin : std::min(slots.begin, moves.front().first),
      [&](Runs& runs) {
        remove_slots(runs, std::span(&slots, 1));
        for (const Move& move : moves) shift_slots(runs, move.first, move.by);
      },
      [&] { state_->sequence = shortened; });
}

void KvCache::prune(std::span<const Span> spans) {
  Sequence pruned = sequence();
  pruned.prune(spans);
  const auto first = std::ranges::find(spans, false, &Span::empty);
  if (first == spans.end()) return;
  edit(
      *state_, first->begin, [&](Runs& runs) { remove_slots(runs, spans); },
      [&] { state_->sequence = pruned; });
}

void KvCache::accept(std::span<const Index> parents, Index last) {
  const std::vector<Span> rejected = DraftTree(parents).rejected_slots(last, tokens());
  if (parents.empty()) return;
  // What is left is what a shorter draft would have given, so it does not count as edited.
  edit(
      *state_, State::kUnedited, [&](Runs& runs) { remove_slots(runs, rejected); },
      [&] { state_->sequence.accept(parents, last); });
}

void KvCache::shift(Index first, const Eigen::Ref<const Eigen::RowVectorXd>& by) {
  const Index axes = sequence().coordinates().cols();
  require(first >= 0 && first <= tokens(), "cannot shift from slot {}: the cache has {} tokens", first,
          tokens());
  require(by.size() == axes, "the shift has {} numbers, but needs one for each of the {} axes", by.size(),
          axes);
  edit(
      *state_, first, [&](Runs& runs) { shift_slots(runs, first, by); },
      [&] { state_->sequence.shift(first, by); });
}

void KvCache::slide(Window window) {
  require(window.recent >= 0 && window.sinks >= 0,
          "a window of {} recent slots and {} sinks must not be negative", window.recent, window.sinks);
  if (window.sinks < tokens() - window.recent) remove({window.sinks, tokens() - window.recent}, Gap::kClose);
}

}  // namespace polyrope
