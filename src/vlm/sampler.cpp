#include "polyrope/vlm/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/require.h"
#include "vlm/logits.h"

namespace polyrope::vlm {

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) {
  require(sampling.temperature >= 0 && std::isfinite(sampling.temperature),
          "temperature is {}; it must be 0 or more", sampling.temperature);
  require(sampling.top_k >= 0, "top_k is {}; it must be 0 (all tokens) or more", sampling.top_k);
  require(sampling.top_p > 0 && sampling.top_p <= 1, "top_p is {}; it must be above 0 and at most 1",
          sampling.top_p);
  require(sampling.repetition_penalty > 0 && std::isfinite(sampling.repetition_penalty),
          "repetition_penalty is {}; it must be above 0", sampling.repetition_penalty);
}

TokenId Sampler::choose(std::span<const float> logits, std::span<const TokenId> earlier) {
  require(std::isfinite(log_sum_exp(logits)),
          "the model's logits are not finite; its weights may be damaged");
  scores_.assign(logits.begin(), logits.end());
  if (const auto penalty = static_cast<float>(sampling_.repetition_penalty); penalty != 1) {
    for (const TokenId id : earlier) {
      require(id >= 0 && id < std::ssize(logits), "token id {} has no logit among {}", id, logits.size());
      scores_[id] = logits[id] > 0 ? logits[id] / penalty : logits[id] * penalty;
    }
  }
  if (sampling_.temperature > 0) return draw();
  return static_cast<TokenId>(std::find(scores_.begin(), scores_.end(), largest(scores_)) - scores_.begin());
}

TokenId Sampler::draw() {
  order_.resize(scores_.size());
  std::iota(order_.begin(), order_.end(), 0);
  const auto likelier = [&](TokenId a, TokenId b) {
    return scores_[a] != scores_[b] ? scores_[a] > scores_[b] : a < b;
  };
  if (sampling_.top_k > 0 && sampling_.top_k < std::ssize(order_)) {
    std::partial_sort(order_.begin(), order_.begin() + sampling_.top_k, order_.end(), likelier);
    order_.resize(sampling_.top_k);
  } else if (sampling_.top_p < 1) {
    std::sort(order_.begin(), order_.end(), likelier);
  }

  const double best = largest(scores_);
  std::vector<double> running;
  running.reserve(order_.size());
  double total = 0;
  for (const TokenId id : order_)
    running.push_back(total += std::exp((scores_[id] - best) / sampling_.temperature));
  const double kept = *std::lower_bound(running.begin(), running.end(), sampling_.top_p * total);

  // The standard's distributions differ between libraries; its engines do not.
  const double uniform = static_cast<double>((random_() >> 11) + 1) * 0x1p-53;
  return order_[std::lower_bound(running.begin(), running.end(), uniform * kept) - running.begin()];
}

double log_probability(std::span<const float> logits, TokenId id) {
  require(id >= 0 && id < std::ssize(logits), "token id {} has no logit among {}", id, logits.size());
  return logits[id] - log_sum_exp(logits);
}

}  // namespace polyrope::vlm
