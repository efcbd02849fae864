#pragma once

#include <string_view>
#include <vector>

#include "polyrope/vlm/messages.h"

namespace polyrope::cli {

/// What holds where a request is silent.
struct RequestDefaults {
  /// Its `sampling` is the usual one, seed included. A request's template variables are added to these.
  vlm::AnswerOptions answer;
  vlm::MessageOptions messages;
  /// Called first if the messages may have a data: URL.
  std::function<void()> before_decoding;
};

struct ChatRequest {
  std::vector<vlm::Message> messages;
  vlm::AnswerOptions answer;
  bool stream = false;
  bool include_usage = false;
};

/// Reads the JSON body of OpenAI's chat completion request, and decodes its images last. null counts as
/// absent. A temperature of 0 sets the usual sampling aside, penalties included. A field that is unknown, or
/// that asks for what polyrope does not do, is refused by name.
ChatRequest parse_chat_request(std::string_view body, const RequestDefaults& defaults);

/// OpenAI's word for how an answer ended.
inline const char* finish_reason(const vlm::Answer& answer) { return answer.finished ? "stop" : "length"; }

}  // namespace polyrope::cli
