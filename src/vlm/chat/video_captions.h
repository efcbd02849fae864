// The text that SmolVLM2 was trained to read around a video's frames, as its processor writes it.

#pragma once

#include <string>

#include "polyrope/types.h"

namespace polyrope::vlm {

/// Before the first frame: how many there are, in words, and the video's length.
std::string video_introduction(Index frames, double seconds);
/// Before each frame: its time.
std::string frame_caption(double seconds);
/// After the last frame.
inline constexpr const char* kVideoEnding = "\n\n";

}  // namespace polyrope::vlm
