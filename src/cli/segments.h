#pragma once

#include <string_view>

#include "polyrope/convention.h"
#include "polyrope/segment.h"

namespace polyrope::cli {

inline constexpr const char* kSegmentForms =
    "text:TOKENS, image:ROWSxCOLUMNS, image:FILE, video:STEPSxROWSxCOLUMNS@SECONDS_PER_STEP, video:FILE or "
    "audio:TOKENS";

/// Reads one of kSegmentForms. Grids count tokens, and a file is sized as the model would size it.
Segment parse_segment(std::string_view word, const Convention& convention);

}  // namespace polyrope::cli
