#pragma once

#include <string_view>

#include "polyrope/vlm/session.h"
#include "tools/common/program.h"

// What polyrope-vlm prints. Answers go to standard output, and a failed write there throws.

namespace polyrope::cli {

/// A piece of an answer as it is, except for the control characters that would steer a terminal.
void print_text(std::string_view text);
/// Ends the answer's text, and lists its boxes and points.
void print_marks(const vlm::Answer& answer);
void print_element(const vlm::Answer& answer);
void print_line(std::string_view line);

/// The whole answer. Without a session, the sizes of its cache and state are null.
Json answer_as_json(const vlm::Answer& answer, const vlm::Model& model,
                    const vlm::Session* session = nullptr);

/// On standard error.
void print_timing(const vlm::Answer& answer, Index max_tokens);

}  // namespace polyrope::cli
