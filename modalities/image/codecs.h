#pragma once

#include <memory>
#include <opencv2/core/mat.hpp>
#include <string>
#include <vector>

namespace cv {
class VideoCapture;
}

// OpenCV's imgcodecs and videoio are loaded at their first use, not linked. On Debian they bring in over 200
// libraries, which would add 0.12 s to the start of every program. Link neither to a program of this project.

namespace polyrope::codecs {

/// As cv::imdecode(), cv::haveImageWriter() and cv::imencode().
cv::Mat decode(cv::InputArray bytes, int flags);
bool can_encode(const std::string& file_name);
bool encode(const std::string& extension, cv::InputArray image, std::vector<uchar>& bytes);

/// Not open yet. Its members are virtual, so calling them needs no linking either.
std::unique_ptr<cv::VideoCapture> new_video_capture();

}  // namespace polyrope::codecs
