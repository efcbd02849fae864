#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "polyrope/tokenizer.h"

namespace polyrope::vlm {

/// How the next token is chosen. The default is greedy.
struct Sampling {
  /// 0 takes the likeliest token.
  double temperature = 0;
  /// Draws among this many of the likeliest tokens. 0: all.
  Index top_k = 0;
  /// Draws among the fewest likeliest tokens that together have this probability.
  double top_p = 1;
  /// Divides the positive logits, and multiplies the negative ones, of tokens that occurred before.
  double repetition_penalty = 1;
  std::uint64_t seed = 0;
};

/// Chooses tokens. The same seed and logits give the same ones on every platform.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  TokenId choose(std::span<const float> logits, std::span<const TokenId> earlier);

 private:
  TokenId draw();

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<float> scores_;
  std::vector<TokenId> order_;
};

/// ln softmax(logits)[id].
double log_probability(std::span<const float> logits, TokenId id);

}  // namespace polyrope::vlm
