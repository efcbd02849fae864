#include "polyrope/vlm/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/require.h"
#include "vlm/logits.h"

namespace polyrope::vlm {
namespace {

void require_logit(TokenId id, std::span<const float> logits) {
  require(id >= 0 && id < std::ssize(logits), "token id {} has no logit among {}", id, logits.size());
}

}  // namespace

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) {
  require(sampling.temperature >= 0 && std::isfinite(sampling.temperature),
          "temperature is {}; it must be 0 or more", sampling.temperature);
  require(sampling.top_k >= 0, "top_k is {}; it must be 0 (all tokens) or more", sampling.top_k);
  require(sampling.top_p > 0 && sampling.top_p <= 1, "top_p is {}; it must be above 0 and at most 1",
          sampling.top_p);
  require(sampling.repetition_penalty > 0 && std::isfinite(sampling.repetition_penalty),
          "repetition_penalty is {}; it must be above 0", sampling.repetition_penalty);
  require(std::abs(sampling.presence_penalty) <= 2, "presence_penalty is {}; it must be from -2 to 2",
          sampling.presence_penalty);
  require(std::abs(sampling.frequency_penalty) <= 2, "frequency_penalty is {}; it must be from -2 to 2",
          sampling.frequency_penalty);
  require(sampling.min_p >= 0 && sampling.min_p <= 1, "min_p is {}; it must be from 0 to 1", sampling.min_p);
}

TokenId Sampler::choose(std::span<const float> logits, std::span<const TokenId> earlier,
                        std::span<const TokenId> generated) {
  require(std::isfinite(log_sum_exp(logits)),
          "the model's logits are not finite; its weights may be damaged");
  penalize(logits, earlier, generated);
  if (sampling_.temperature > 0) return draw();
  return static_cast<TokenId>(std::find(scores_.begin(), scores_.end(), largest(scores_)) - scores_.begin());
}

void Sampler::penalize(std::span<const float> logits, std::span<const TokenId> earlier,
                       std::span<const TokenId> generated) {
  scores_.assign(logits.begin(), logits.end());
  if (const auto penalty = static_cast<float>(sampling_.repetition_penalty); penalty != 1) {
    for (const TokenId id : earlier) {
      require_logit(id, logits);
      scores_[id] = logits[id] > 0 ? logits[id] / penalty : logits[id] * penalty;
    }
  }
  if (sampling_.presence_penalty == 0 && sampling_.frequency_penalty == 0) return;
  std::unordered_map<TokenId, int> counts;
  for (const TokenId id : generated) ++counts[id];
  for (const auto& [id, count] : counts) {
    require_logit(id, logits);
    scores_[id] -= static_cast<float>(sampling_.presence_penalty + count * sampling_.frequency_penalty);
  }
}

TokenId Sampler::draw() {
  order_.resize(scores_.size());
  std::iota(order_.begin(), order_.end(), 0);
  const auto likelier = [&](TokenId a, TokenId b) {
    return scores_[a] != scores_[b] ? scores_[a] > scores_[b] : a < b;
  };
  const double best = largest(scores_);
  if (sampling_.top_k > 0 && sampling_.top_k < std::ssize(order_)) {
    std::partial_sort(order_.begin(), order_.begin() + sampling_.top_k, order_.end(), likelier);
    order_.resize(sampling_.top_k);
  } else if (sampling_.top_p < 1) {
    // The tokens below this score have less than 1 - top_p between them, so their order does not matter.
    const double least = best + sampling_.temperature * std::log((1 - sampling_.top_p) / std::ssize(order_));
    const auto rest = std::ranges::stable_partition(order_, [&](TokenId id) { return scores_[id] >= least; });
    std::sort(order_.begin(), rest.begin(), likelier);
  }

  std::vector<double> weights(order_.size()), running(order_.size());
  std::ranges::transform(order_, weights.begin(),
                         [&](TokenId id) { return std::exp((scores_[id] - best) / sampling_.temperature); });
  std::partial_sum(weights.begin(), weights.end(), running.begin());
  running.erase(std::ranges::lower_bound(running, sampling_.top_p * running.back()) + 1, running.end());
  if (sampling_.min_p > 0) {
    // The likeliest token weighs 1.
    std::ranges::replace_if(weights, [&](double weight) { return weight < sampling_.min_p; }, 0.0);
    std::partial_sum(weights.begin(), weights.begin() + std::ssize(running), running.begin());
  }

  // The standard's distributions differ between libraries; its engines do not.
  const double uniform = static_cast<double>((random_() >> 11) + 1) * 0x1p-53;
  return order_[std::lower_bound(running.begin(), running.end(), uniform * running.back()) - running.begin()];
}

double log_probability(std::span<const float> logits, TokenId id) {
  require_logit(id, logits);
  return logits[id] - log_sum_exp(logits);
}

}  // namespace polyrope::vlm
