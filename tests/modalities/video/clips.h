#pragma once

#include <filesystem>
#include <numeric>
#include <opencv2/core.hpp>
#include <string>
#include <vector>

#include "polyrope/video.h"

namespace polyrope::testing {

/// A clip that make_data.py wrote.
inline std::filesystem::path clip_file(const std::string& name) {
  return POLYROPE_TEST_DATA "/video/" + name;
}

/// A step is one frame, at its own size.
inline const PictureSettings kUnresized{
    .patch = 1, .merge = 1, .temporal_patch = 1, .video_pixels = {.min = 1}};

/// Takes as many frames as the file has, or `most`.
inline VideoClip densely(const std::filesystem::path& file, Index most = 1000) {
  return {
      file, kUnresized, {.fps = 1000, .max_frames = most, .max_pixels = 1 << 20, .total_tokens = 1 << 30}};
}

inline std::vector<cv::Mat> frames_of(const VideoClip& clip) {
  std::vector<cv::Mat> frames;
  clip.for_each_step(
      [&](std::span<const cv::Mat> step) { frames.insert(frames.end(), step.begin(), step.end()); });
  return frames;
}

/// The number that each frame spells in its bars.
inline std::vector<Index> numbers_in(const std::vector<cv::Mat>& frames) {
  std::vector<Index> numbers;
  for (const cv::Mat& frame : frames) {
    Index& number = numbers.emplace_back();
    for (int bit = 0; bit < 8; ++bit) number |= (frame.at<cv::Vec3b>(8, 8 * bit + 4)[1] > 127 ? 1 : 0) << bit;
  }
  return numbers;
}

inline std::vector<Index> counting(Index first, Index end) {
  std::vector<Index> numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// Sets the number of decoding threads while it lives.
struct WithThreads {
  explicit WithThreads(int threads) { cv::setNumThreads(threads); }
  ~WithThreads() { cv::setNumThreads(-1); }
};

}  // namespace polyrope::testing
