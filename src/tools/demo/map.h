#pragma once

#include <filesystem>

#include "tools/common/layer.h"

namespace demo {

/// The share of one token's attention that each cell of the image gets, averaged over the heads.
/// The image's tokens come first.
cv::Mat_<float> attention_map(pr::Context& cpu, const Layer& layer, const pr::Angles& angles, pr::Grid grid,
                              pr::Index query);

/// Writes the photo with the map over it and a frame around the query's cell.
void write_overlay(const std::filesystem::path& file, const cv::Mat& photo, const cv::Mat_<float>& map,
                   cv::Point query);

}  // namespace demo
