#include "polyrope/cache.h"

#include <algorithm>
#include <utility>

#include "base/require.h"
#include "cache/state.h"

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
  require(options.type != Type::kF16, "a cache's type is f32, bf16 or int8, not f16");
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
}

}  // namespace

KvCache::State::State(const Convention& convention, const CacheOptions& options)
    : options(checked(options)),
      sequence(convention, {.token_limit = options.token_limit}),
      layers(options.layers) {}

KvCache::KvCache(const Convention& convention, const CacheOptions& options)
    : state_(std::make_unique<State>(convention, options)) {}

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
  state_->sequence.truncate(tokens);
  for (Layer& layer : state_->layers) truncate_runs(layer.runs, tokens);
  if (tokens <= state_->first_edited) state_->first_edited = State::kUnedited;
}

bool KvCache::rewind(Index tokens) {
  if (tokens > std::min(this->tokens(), state_->first_edited)) return false;
  truncate(tokens);
  // Tokens that were removed from the end have left the cursor past them.
  state_->sequence.set_cursor(tokens == 0 ? 0 : sequence().cursors().back());
  return true;
}

void KvCache::remove(Span slots, Gap gap) {
  const double distance = sequence().gap(slots);  // also checks the slots
  if (slots.empty()) return;
  const auto by = Eigen::RowVectorXd::Constant(sequence().coordinates().cols(), distance);
  edit(
      *state_, slots.begin,
      [&](Runs& runs) {
        remove_slots(runs, std::span(&slots, 1));
        if (gap == Gap::kClose && distance != 0) shift_slots(runs, slots.begin, by);
      },
      [&] { state_->sequence.remove(slots, gap); });
}

void KvCache::prune(std::span<const Span> spans) {
  Sequence pruned = sequence();
  pruned.truncate(0);
  Index slot = 0;
  const auto keep_up_to = [&](Index end) {
    pruned.append(sequence().coordinates().middleRows(slot, end - slot),
                  sequence().cursors().subspan(slot, end - slot));
  };
  for (const Span span : spans) {
    require(slot <= span.begin && span.begin <= span.end && span.end <= tokens(),
            "the slots [{}, {}) must lie in order, from {} to the cache's {} tokens", span.begin, span.end,
            slot, tokens());
    keep_up_to(span.begin);
    slot = span.end;
  }
  keep_up_to(tokens());
  pruned.set_cursor(sequence().cursor());

  const auto first = std::ranges::find(spans, false, &Span::empty);
  if (first == spans.end()) return;
  edit(
      *state_, first->begin, [&](Runs& runs) { remove_slots(runs, spans); },
      [&] { state_->sequence = std::move(pruned); });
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
