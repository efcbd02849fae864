#pragma once

#include <vector>

#include "polyrope/rotary.h"

namespace polyrope {

/// The split that transformers' interleaved M-RoPE makes of three sections for t, h and w: h and w get at
/// most every third pair, and t takes the rest.
std::vector<Section> interleaved_by_transformers(const Rotary& rotary);

}  // namespace polyrope
