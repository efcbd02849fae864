// Each box of an MP4 file is found by the size of the one before. In a fragmented file, as screen recorders
// write, one lost header would end the video in silence, and one damaged table would lose all of it.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "polyrope/types.h"
#include "video/video_bytes.h"

namespace polyrope {

/// The bytes from each lost header or damaged table to the next fragment, if any. There are none in a file of
/// another format.
std::vector<Span> find_mp4_holes(const VideoBytes& file);

/// How many samples the tables of an MP4 file count. FFmpeg takes memory for each before it reads any.
Index stated_mp4_samples(std::string_view file);

/// Makes each hole a `free` box, which demuxers skip, in `bytes` that were read from `offset`.
void bridge_mp4_holes(std::span<const Span> holes, Index offset, std::span<std::uint8_t> bytes);

}  // namespace polyrope
