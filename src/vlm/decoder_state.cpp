#include "vlm/decoder_state.h"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"
#include "base/require.h"
#include "cache/file.h"

namespace polyrope::vlm {
namespace {

bool keeps_keys(const Block& layer) { return layer.mixer().state_floats() == 0; }

std::span<float> floats_of(Eigen::VectorXf& state) { return {state.data(), state.data() + state.size()}; }

}  // namespace

DecoderState::DecoderState(std::vector<Index> places, KvCache cache)
    : places_(std::move(places)), cache_(std::move(cache)) {}

DecoderState::DecoderState(const Decoder& decoder, const StackShape& shape, const Convention& convention,
                           Type cache_type, std::size_t copy_budget)
    : cache_(convention, {.layers = std::ranges::count_if(decoder.layers, keeps_keys),
                          .heads = shape.key_heads,
                          .head_dim = shape.head_dim,
                          .type = cache_type}) {
  Index cached_layers = 0, floats = 0;
  for (const Block& layer : decoder.layers) {
    places_.push_back(keeps_keys(layer) ? cached_layers++ : floats);
    floats += layer.mixer().state_floats();
  }
  recurrent_.setZero(floats);
  if (floats > 0) most_copies_ = copy_budget / (floats * sizeof(float));
}

DecoderState DecoderState::fork() const {
  DecoderState other(places_, cache_.fork());
  other.recurrent_ = recurrent_;
  other.copies_.insert(copies_.begin(), copies_.upper_bound(tokens_));
  other.most_copies_ = most_copies_;
  other.tokens_ = tokens_;
  other.intact_ = intact_;
  return other;
}

Index DecoderState::resumable(Index slot) const {
  slot = std::min(slot, tokens_);
  if (!is_recurrent() || (slot == tokens_ && intact_)) return slot;
  const auto later = copies_.upper_bound(slot);
  return later == copies_.begin() ? 0 : std::prev(later)->first;
}

void DecoderState::rewind(Index slot) {
  cache_.truncate(slot);
  if (slot == 0) {
    recurrent_.setZero();
  } else if (is_recurrent() && (slot < tokens_ || !intact_)) {
    recurrent_ = *copies_.at(slot);
  }
  copies_.erase(copies_.upper_bound(slot), copies_.end());
  tokens_ = slot;
  intact_ = true;
}

void DecoderState::plan_copies(std::span<const Index> wanted) {
  decltype(copies_) kept;
  for (const Index slot : wanted) {
    if (kept.size() == most_copies_) break;
    kept.insert(copies_.extract(slot));
    if (slot >= tokens_) kept.try_emplace(slot);
  }
  for (const auto& copy : copies_ | std::views::reverse) {
    if (kept.size() < most_copies_) kept.insert(copy);
  }
  copies_ = std::move(kept);
  for (auto& [slot, copy] : copies_) {
    if (copy) continue;
    copy = std::make_shared<Eigen::VectorXf>(recurrent_.size());
    if (slot == tokens_) *copy = recurrent_;
  }
}

void DecoderState::end_pass(Index end) {
  tokens_ = end;
  intact_ = true;
}

void DecoderState::recur(Context& cpu, Index layer, const DeltaNet& weights, Index first_slot,
                         const DeltaNetInputs& in, View out) {
  const std::span state = floats_of(recurrent_).subspan(places_[layer], weights.state_floats());
  const Index end_slot = first_slot + out.tokens();
  for (Index slot = first_slot; slot < end_slot;) {
    const auto copy = copies_.upper_bound(slot);
    const bool copies = copy != copies_.end() && copy->first <= end_slot;
    const Span rows = moved({slot, copies ? copy->first : end_slot}, -first_slot);
    gated_delta_net(cpu, weights, tokens_of(in, rows), state, out.tokens(rows));
    if (copies) std::ranges::copy(state, copy->second->data() + places_[layer]);
    slot += rows.size();
  }
}

void DecoderState::write(SealedWriter& out) const {
  out.write(std::span(recurrent_.data(), recurrent_.size()));
  out.integer(std::ssize(copies_));
  for (const auto& [slot, copy] : copies_) {
    out.integer(slot);
    out.write(floats_of(*copy));
  }
  write_cache(out, cache_);
}

void DecoderState::read(SealedReader& in) {
  in.read(floats_of(recurrent_));
  for (Index left = in.count("the number of copies", (recurrent_.size() + 1) * sizeof(float)); left > 0;
       --left) {
    auto& copy = copies_[in.integer("a copy's slot", 1, kDefaultTokenLimit)];
    copy = std::make_shared<Eigen::VectorXf>(recurrent_.size());
    in.read(floats_of(*copy));
    if (copies_.size() > most_copies_) copies_.erase(copies_.begin());
  }
  CacheOptions expected = cache_.options();
  cache_ = read_cache(in, cache_.sequence().convention());
  expected.type = cache_.options().type;
  require(cache_.options() == expected, "it is damaged: its cache has another shape than the model's");
  tokens_ = cache_.tokens();
}

}  // namespace polyrope::vlm
