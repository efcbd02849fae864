#pragma once

#include <vector>

#include "polyrope/vlm/model.h"

namespace polyrope::vlm {

/// The slots at which the passes over `slots` end, if they are as few as memory allows.
std::vector<Index> fewest_pass_ends(const Prompt& prompt, Span slots);

/// The same for a whole prompt, but at places that other prompts are likely to share: after media, after a
/// turn, and at intervals in a long text.
///
/// How a token is rounded depends on which others are in its pass. So a prompt that takes whole passes over
/// from another gets the very bits that it would get alone, and no other reuse does.
std::vector<Index> shareable_pass_ends(const Prompt& prompt, const Model& model);

}  // namespace polyrope::vlm
