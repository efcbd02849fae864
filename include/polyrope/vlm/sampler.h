#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "polyrope/tokenizer.h"

namespace polyrope::vlm {

/// How the next token is chosen. The default is greedy. The penalties apply first, and then temperature,
/// top_k, top_p and min_p, in that order.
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
  /// Subtracted from the logit of each token that the answer has so far. From -2 to 2.
  double presence_penalty = 0;
  /// The same, but once for each time that the answer has the token.
  double frequency_penalty = 0;
  /// Draws only among tokens whose probability is at least this share of the likeliest one's.
  double min_p = 0;
};

/// Chooses tokens. The same seed and logits give the same ones on every platform.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  /// `earlier` is the prompt and the answer so far, for the repetition penalty. `generated` is the answer
  /// alone, for the presence and frequency penalties.
  TokenId choose(std::span<const float> logits, std::span<const TokenId> earlier,
                 std::span<const TokenId> generated = {});

 private:
  void penalize(std::span<const float> logits, std::span<const TokenId> earlier,
                std::span<const TokenId> generated);
  TokenId draw();

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<float> scores_;
  std::vector<TokenId> order_;
};

/// ln softmax(logits)[id].
double log_probability(std::span<const float> logits, TokenId id);

}  // namespace polyrope::vlm
