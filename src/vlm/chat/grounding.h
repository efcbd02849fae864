#pragma once

#include <span>

#include "vlm/chat/media.h"

namespace polyrope::vlm {

/// Finds the marks and the element of an answer to `prompt`, on the latest image of `media`.
void ground(Answer& answer, const Prompt& prompt, std::span<const Media* const> media, const Model& model);

}  // namespace polyrope::vlm
