#include "tools/demo/spotlight.h"

#include <fmt/core.h>
#include <polyrope/image.h>

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

namespace demo {

cv::Mat draw_spotlight(const cv::Mat& image, const cv::Mat_<float>& attention) {
  constexpr int kCell = 96;
  constexpr double kDimmest = 0.4, kLeastLabelled = 0.05;
  const double most = std::max(cv::norm(attention, cv::NORM_INF), kLeastLabelled);
  cv::Mat drawing = polyrope::resample(image, attention.size() * kCell).clone();
  for (auto share = attention.begin(); share != attention.end(); ++share) {
    cv::Mat cell = drawing({share.pos() * kCell, cv::Size(kCell, kCell)});
    cell *= std::lerp(kDimmest, 1.0, *share / most);
    if (*share < kLeastLabelled) continue;
    cv::putText(cell, fmt::format("{:.0f}%", 100 * *share), {3, 14}, cv::FONT_HERSHEY_SIMPLEX, 0.45,
                cv::Scalar::all(0), 1, cv::LINE_AA);
  }
  return drawing;
}

}  // namespace demo
