#pragma once

#include <opencv2/core/mat.hpp>
#include <span>
#include <vector>

#include "polyrope/pictures.h"
#include "polyrope/types.h"

namespace polyrope::vlm {

/// Levels of 255 by which two pixels may differ and still look alike. It covers the noise of lossy codecs.
inline constexpr int kAlikeLevels = 8;

/// Finds the patches of one step that may share a row in the vision encoder: those that look alike within a
/// cell of 2 x 2. Returns each patch's group, numbered from 0 as they first appear, with the patches in the
/// order of cut_patches(). No group crosses an attention window. The frames are 8-bit BGR, at their final
/// size.
std::vector<Index> group_patches(std::span<const cv::Mat> frames, const PictureSettings& settings);

}  // namespace polyrope::vlm
