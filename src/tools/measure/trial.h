// One prefill measures both perplexity and recall. It holds a stretch of the text with pass keys hidden in
// it, and then each key's question with its right answer. A key is found if all of its answer's tokens are
// the likeliest, which is when greedy decoding would give it. The stretch ends at the same place at every
// length, so the tokens whose perplexity is taken are the same, and only the context before them grows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "polyrope/vlm/session.h"

namespace polyrope::cli {

using Ids = std::vector<TokenId>;

struct TrialOptions {
  static constexpr int kMaxKeys = 10;

  /// The last tokens of the text, whose perplexity is taken.
  Index scored = 512;
  int keys = 5;
  std::uint64_t seed = 0;
};

struct Trial {
  Ids ids;
  Span scored_text;
  std::vector<Span> answers;  // from the earliest key to the latest
};

struct Result {
  double perplexity = 0;
  std::vector<bool> found;
  Ids greedy;  // in place of each scored token of the text
  /// If asked for: for each of those tokens, a row with the log-probability of every id.
  TokenMatrix<> predictions;
};

/// A prompt of `length` tokens, made from the end of `text`.
Trial make_trial(const Tokenizer& tokenizer, std::span<const TokenId> text, Index length,
                 const TrialOptions& options);

Result score(const vlm::Model& model, const vlm::SessionOptions& types, const Trial& trial,
             const vlm::Progress& progress, bool keep_predictions);

/// The mean KL divergence of `other`'s predictions from `truth`'s, in nats.
double divergence(const Result& truth, const Result& other);

}  // namespace polyrope::cli
