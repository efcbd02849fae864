#pragma once

#include <string>
#include <utility>
#include <vector>

#include "polyrope/vlm/messages.h"

namespace polyrope::cli {

/// A file that goes with a question.
struct Attachment {
  enum Kind { kImage, kVideo, kLayout };

  Kind kind;
  std::string file;
};

/// The images and videos that wait for a question's text.
class Question {
 public:
  Question(const VideoOptions& video, vlm::FileCheck on_file) : video_(video), on_file_(std::move(on_file)) {}

  /// Reads an image or a layout now. A video is decoded only once the model's settings are known.
  void attach(const Attachment& attachment);
  /// Returns this question, and leaves an empty one in its place.
  Question take() { return std::exchange(*this, Question(video_, on_file_)); }

  const std::vector<vlm::Part>& parts() const { return parts_; }
  /// Both are empty if no image is attached.
  const cv::Mat& last_image() const { return last_image_; }
  const std::string& last_image_file() const { return last_image_file_; }

 private:
  void attach_image(const std::string& file);
  void attach_video(const std::string& file);
  void attach_layout(const std::string& file);

  VideoOptions video_;
  vlm::FileCheck on_file_;
  std::vector<vlm::Part> parts_;
  cv::Mat last_image_;
  std::string last_image_file_;
};

}  // namespace polyrope::cli
