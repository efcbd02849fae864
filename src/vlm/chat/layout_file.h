#pragma once

#include "base/sealed_stream.h"
#include "polyrope/layout.h"

// A screenshot's layout as a part of a chat file: all that it takes to find an answer's element.

namespace polyrope::vlm {

void write_size(SealedWriter& out, cv::Size size);
cv::Size read_size(SealedReader& in);

void write_layout(SealedWriter& out, const Layout& layout);
Layout read_layout(SealedReader& in);

}  // namespace polyrope::vlm
