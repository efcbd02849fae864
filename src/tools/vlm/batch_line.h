#pragma once

#include "polyrope/vlm/engine.h"
#include "tools/common/program.h"
#include "tools/requests/chat_request.h"

namespace polyrope::cli {

/// Answers one line of --batch: OpenAI's request, or the same with `prompt` and its media for `messages`.
/// If the line has an `id`, it sets `id` to that before anything else can fail.
vlm::Answer answer_line(std::string_view line, const RequestDefaults& defaults, vlm::Engine& engine,
                        Json& id);

}  // namespace polyrope::cli
