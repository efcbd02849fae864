#pragma once

#include <opencv2/core/types.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/sequence.h"

namespace polyrope::cli {

inline constexpr const char* kSegmentForms =
    "text:TOKENS, image:ROWSxCOLUMNS, image:FILE, video:STEPSxROWSxCOLUMNS@SECONDS_PER_STEP, video:FILE, "
    "audio:TOKENS or layout:FILE";

/// Adds words of kSegmentForms, and returns the slots of each. Grids count tokens, and a file is sized as the
/// model would size it. A layout has a token for each element, and is anchored to the latest image, if any.
std::vector<Span> add_segments(const std::vector<std::string>& words, Sequence& sequence);

/// Reads WIDTHxHEIGHT. Nothing if the text is of another form.
std::optional<cv::Size> parse_size(std::string_view text);

}  // namespace polyrope::cli
