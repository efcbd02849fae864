#include "map.h"

#include <fmt/core.h>
#include <polyrope/overlay.h>
#include <polyrope/rotate.h>

#include <cmath>
#include <opencv2/imgproc.hpp>

namespace demo {

cv::Mat_<float> attention_map(pr::Context& cpu, const Layer& layer, const pr::Angles& angles,
                              std::span<const float> log_sum_exp, pr::Grid grid, pr::Index query) {
  // attend() keeps no weights, but with its log-sum-exp any one of them is exp(score - log_sum_exp).
  Matrix keys = layer.keys;
  pr::rotate(cpu, angles, {keys, kHeads});
  const int width = angles.table().head_dim;
  cv::Mat_<float> map = cv::Mat_<float>::zeros(grid.rows, grid.columns);
  for (int head = 0; head < kHeads; ++head) {
    const auto rotated = keys.middleCols(head * width, width);
    for (int cell = 0; cell < grid.tokens(); ++cell) {
      const double score = rotated.row(query).dot(rotated.row(cell)) / std::sqrt(width);
      map(cell) += std::exp(score - log_sum_exp[query * kHeads + head]) / kHeads;
    }
  }
  return map;
}

void write_overlay(const std::filesystem::path& file, const cv::Mat& photo, const cv::Mat_<float>& map,
                   cv::Point query) {
  // The photo goes grey, so that all colour is the map's.
  cv::Mat grey, level, heat, picture;
  cv::cvtColor(photo, grey, cv::COLOR_BGR2GRAY);
  cv::normalize(map, level, 0, 255, cv::NORM_MINMAX, CV_8U);
  cv::resize(level, level, photo.size(), 0, 0, cv::INTER_CUBIC);
  cv::applyColorMap(level, heat, cv::COLORMAP_INFERNO);
  cv::addWeighted(pr::to_bgr(grey), 0.5, heat, 0.65, 0, picture);

  const cv::Scalar white = cv::Scalar::all(255);
  const int cell = photo.cols / map.cols;
  cv::rectangle(picture, cv::Rect(query * cell, cv::Size(cell, cell)), white, 2);

  constexpr int kCaptionHeight = 34;
  double least = 0, most = 0;
  cv::minMaxLoc(map, &least, &most);
  const std::string caption =
      fmt::format("Attention of the framed token: {:.2g}% (dark) to {:.2g}% (bright). Seeded weights.",
                  100 * least, 100 * most);
  cv::copyMakeBorder(picture, picture, 0, kCaptionHeight, 0, 0, cv::BORDER_CONSTANT);
  const double text_width = cv::getTextSize(caption, cv::FONT_HERSHEY_SIMPLEX, 1, 1, nullptr).width;
  cv::putText(picture, caption, {8, picture.rows - 12}, cv::FONT_HERSHEY_SIMPLEX,
              std::min(0.6, (picture.cols - 16) / text_width), white, 1, cv::LINE_AA);

  pr::write_image(file, picture);
}

}  // namespace demo
