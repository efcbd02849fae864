#include "tools/measure/trial.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/require.h"

namespace polyrope::cli {
namespace {

constexpr const char* kDoors[TrialOptions::kMaxKeys] = {"red",   "green", "blue",   "yellow", "black",
                                                        "white", "brown", "orange", "purple", "grey"};

void extend(Ids& ids, std::span<const TokenId> more) { ids.insert(ids.end(), more.begin(), more.end()); }

/// A sentence that is written twice: once hidden in the text, and once at the end, as the question.
struct PassKey {
  Ids lead;
  Ids number;
  Ids end;

  Index tokens() const { return std::ssize(lead) + std::ssize(number) + std::ssize(end); }

  /// Returns the number's slots.
  Span write_to(Ids& ids) const {
    extend(ids, lead);
    const Span slots{std::ssize(ids), std::ssize(ids) + std::ssize(number)};
    extend(ids, number);
    extend(ids, end);
    return slots;
  }
};

}  // namespace

Trial make_trial(const Tokenizer& tokenizer, std::span<const TokenId> text, Index length,
                 const TrialOptions& options) {
  std::mt19937_64 random(options.seed);
  std::vector<PassKey> keys;
  Trial trial;
  extend(trial.ids, tokenizer.opening());
  Index context = length - std::ssize(trial.ids) - options.scored;
  for (int key = 0; key < options.keys; ++key) {
    keys.push_back({tokenizer.encode(fmt::format("\nThe pass key of the {} door is", kDoors[key])),
                    tokenizer.encode(fmt::format(" {}", 10000 + random() % 90000)), tokenizer.encode(".\n")});
    context -= 2 * keys.back().tokens();
  }
  require(context > 0, "a length of {} is too short for the keys and {} scored tokens; it must be over {}",
          length, options.scored, length - context);

  text = text.last(context + options.scored);
  Index written = 0;
  for (int key = 0; key < options.keys; ++key) {
    const Index depth = context * (2 * key + 1) / (2 * options.keys);
    extend(trial.ids, text.subspan(written, depth - written));
    keys[key].write_to(trial.ids);
    written = depth;
  }
  extend(trial.ids, text.subspan(written));
  trial.scored_text = {std::ssize(trial.ids) - options.scored, std::ssize(trial.ids)};
  for (const PassKey& key : keys) trial.answers.push_back(key.write_to(trial.ids));
  return trial;
}

Result score(const vlm::Model& model, const vlm::SessionOptions& types, const Trial& trial,
             const vlm::Progress& progress, bool keep_predictions) {
  vlm::Prompt prompt(model.convention());
  prompt.add_tokens(trial.ids);
  const Index first = trial.scored_text.begin;
  Result result;
  const auto keep = [&](Index slot, std::span<const float> logits) {
    if (!keep_predictions || slot >= trial.scored_text.end) return;
    result.predictions.resize(trial.scored_text.size(), std::ssize(logits));
    const auto shift = static_cast<float>(vlm::log_probability(logits, 0) - logits[0]);
    std::ranges::transform(logits, &result.predictions(slot - first, 0),
                           [&](float logit) { return logit + shift; });
  };
  const vlm::Reading reading =
      vlm::Session(model, types)
          .read(prompt, {.scored = prompt.tokens() - first, .progress = progress, .observe_logits = keep});
  const auto scores_of = [&](Span slots) {
    return std::span(reading.scores).subspan(slots.begin - first, slots.size());
  };

  double total = 0;
  for (const vlm::TokenScore& token : scores_of(trial.scored_text)) {
    total += token.log_probability;
    result.greedy.push_back(token.greedy);
  }
  result.perplexity = std::exp(-total / static_cast<double>(trial.scored_text.size()));
  for (const Span slots : trial.answers) {
    const auto answer = scores_of(slots);
    result.found.push_back(std::all_of(answer.begin(), answer.end(),
                                       [](const vlm::TokenScore& token) { return token.likeliest; }));
  }
  return result;
}

double divergence(const Result& truth, const Result& other) {
  const auto p = truth.predictions.array(), q = other.predictions.array();
  return (p.exp() * (p - q)).rowwise().sum().cast<double>().mean();
}

}  // namespace polyrope::cli
