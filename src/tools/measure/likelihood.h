#pragma once

#include <string>
#include <vector>

#include "polyrope/vlm/session.h"

namespace polyrope::cli {

/// The natural log of the probability that the reply to `prompt` begins with one of `answers`. Each counts
/// with and without a leading space, and with its first letter in either case, since models differ in those.
double answer_log_probability(vlm::Session& session, const Tokenizer& tokenizer, const vlm::Prompt& prompt,
                              const std::vector<std::string>& answers);

}  // namespace polyrope::cli
