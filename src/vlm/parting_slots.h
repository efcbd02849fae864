#pragma once

#include <vector>

#include "polyrope/vlm/model.h"

namespace polyrope::vlm {

/// The slots at which a later prompt is likely to part from this one, the likeliest first. `parted` is where
/// this one parted from the last.
std::vector<Index> parting_slots(const Prompt& prompt, const Model& model, Index parted);

}  // namespace polyrope::vlm
