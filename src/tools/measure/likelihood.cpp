#include "tools/measure/likelihood.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "tools/measure/trial.h"

namespace polyrope::cli {
namespace {

/// No spelling begins with another, so their probabilities add up.
std::vector<Ids> spellings_of(const std::vector<std::string>& answers, const Tokenizer& tokenizer) {
  std::set<Ids> sorted;
  for (std::string answer : answers) {
    const unsigned char first = answer[0];
    for (const int letter : {std::tolower(first), std::toupper(first)}) {
      answer[0] = static_cast<char>(letter);
      sorted.insert({tokenizer.encode(answer), tokenizer.encode(' ' + answer)});
    }
  }
  std::vector<Ids> spellings;
  for (const Ids& ids : sorted) {
    if (spellings.empty() || !std::ranges::starts_with(ids, spellings.back())) spellings.push_back(ids);
  }
  return spellings;
}

}  // namespace

double answer_log_probability(vlm::Session& session, const Tokenizer& tokenizer, const vlm::Prompt& prompt,
                              const std::vector<std::string>& answers) {
  const std::vector<Ids> spellings = spellings_of(answers, tokenizer);
  Eigen::ArrayXd each = Eigen::ArrayXd::Zero(std::ssize(spellings));
  for (Index i = 0; i < each.size(); ++i) {
    vlm::Prompt answered = prompt;
    answered.add_tokens(spellings[i]);
    const vlm::Reading reading = session.read(answered, {.scored = std::ssize(spellings[i])});
    for (const vlm::TokenScore& token : reading.scores) each[i] += token.log_probability;
  }
  return each.maxCoeff() + std::log((each - each.maxCoeff()).exp().sum());
}

}  // namespace polyrope::cli
