#include "polyrope/vlm/marks.h"

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "polyrope/transform.h"
#include "vlm/chat/mentions.h"

namespace polyrope::vlm {
namespace {

/// Some fine-tunes, such as ShowUI and Aguvis, give shares of each side, whatever their family's units.
bool are_shares(const std::array<double, 4>& corners) {
  return std::ranges::all_of(corners, [](double at) { return 0 <= at && at <= 1; }) &&
         std::ranges::any_of(corners, [](double at) { return at != std::floor(at); });
}

}  // namespace

std::vector<Mark> find_marks(std::string_view answer, MarkUnits units, cv::Size original, cv::Size resized) {
  if (units == MarkUnits::kNone) return {};
  const cv::Size usual = units == MarkUnits::kThousandths ? cv::Size(1000, 1000) : resized;
  std::vector<Mark> marks;
  for (const auto& [label, corners] : find_mentions(answer)) {
    const cv::Size2d extent = are_shares(corners) ? cv::Size(1, 1) : usual;
    const Box box{std::clamp(corners[0], 0.0, extent.width), std::clamp(corners[1], 0.0, extent.height),
                  std::clamp(corners[2], 0.0, extent.width), std::clamp(corners[3], 0.0, extent.height)};
    marks.push_back({label, Transform::resize(extent, original)(box)});
  }
  return marks;
}

cv::Mat draw_marks(const cv::Mat& image, const std::vector<Mark>& marks) {
  const cv::Scalar magenta(255, 0, 255);
  const int stroke = std::max(2, std::max(image.cols, image.rows) / 400);
  cv::Mat drawn = image.clone();
  int number = 0;
  for (const Mark& mark : marks) {
    const cv::Point2d corner(mark.box.left, mark.box.top);
    if (mark.is_point()) {
      cv::circle(drawn, corner, 2 * stroke, magenta, cv::FILLED, cv::LINE_AA);
    } else {
      cv::rectangle(drawn, cv::Rect2d(corner, mark.box.size()), magenta, stroke);
    }
    // OpenCV's fonts have ASCII only, so labels stay in the text, beside these numbers.
    cv::putText(drawn, std::to_string(++number), corner + cv::Point2d(3, 9) * stroke,
                cv::FONT_HERSHEY_SIMPLEX, 0.3 * stroke, magenta, stroke, cv::LINE_AA);
  }
  return drawn;
}

}  // namespace polyrope::vlm
