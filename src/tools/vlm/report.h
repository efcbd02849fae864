#pragma once

#include <string_view>

#include "polyrope/vlm/session.h"

// What polyrope-vlm prints. Answers go to standard output, and a failed write there throws.

namespace polyrope::cli {

/// A piece of an answer as it is, except for the control characters that would steer a terminal.
void print_text(std::string_view text);
/// Ends the answer's text, and lists its boxes and points.
void print_marks(const vlm::Answer& answer);
void print_element(const vlm::Answer& answer);
/// The whole answer, on one line.
void print_json(const vlm::Answer& answer, const vlm::Model& model, const vlm::Session& session);

/// On standard error.
void print_timing(const vlm::Answer& answer, Index max_tokens);

}  // namespace polyrope::cli
