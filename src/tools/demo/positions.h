#pragma once

#include <polyrope/sequence.h>

namespace demo {

/// Prints the slots and coordinates of an image and of the words after it, and then the axis split.
void print_positions(const polyrope::Sequence& sequence, polyrope::Span image, polyrope::Span words);

}  // namespace demo
