#pragma once

#include <filesystem>
#include <limits>
#include <opencv2/core.hpp>

namespace polyrope::testing {

/// What make_data.py wrote with Pillow.
inline const std::filesystem::path kPillowData = POLYROPE_TEST_DATA "/image";

inline cv::Mat noise(cv::Size size, int type = CV_8UC3, int seed = 1) {
  cv::Mat image(size, type);
  cv::RNG(seed).fill(image, cv::RNG::UNIFORM, 0, CV_MAT_DEPTH(type) == CV_16U ? 65536 : 256);
  return image;
}

/// The largest difference of any value, or infinity for images of different sizes or types.
inline double difference(const cv::Mat& a, const cv::Mat& b) {
  const bool alike = !a.empty() && a.size() == b.size() && a.type() == b.type();
  return alike ? cv::norm(a, b, cv::NORM_INF) : std::numeric_limits<double>::infinity();
}

}  // namespace polyrope::testing
