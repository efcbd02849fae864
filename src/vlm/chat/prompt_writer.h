#pragma once

#include <span>

#include "vlm/chat/chat_template.h"

namespace polyrope::vlm {

/// Tokenizes a rendered conversation, and puts `media` in the places of their placeholders. Only the
/// template's own characters can form a special token or a placeholder; a message's stay text.
Prompt write_prompt(jinja::TextView rendered, std::span<const Media* const> media, const ChatTemplate& format,
                    const Model& model);

}  // namespace polyrope::vlm
