#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <opencv2/core.hpp>
#include <vector>

#include "base/require.h"
#include "image/filter.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

/// Each task gets about this many pixels, which keeps small images on one thread.
constexpr double kPixelsPerTask = 1 << 16;

/// Keys' cubic with a = -1/2.
double cubic(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double lanczos(double x) { return -3 <= x && x < 3 ? sinc(x) * sinc(x / 3) : 0; }

/// The taps of every output sample along one side. The order of each operation decides the last bit.
class SideFilter {
 public:
  SideFilter(int inputs, int outputs, Filter filter) {
    const auto kernel = filter == Filter::kLanczos ? lanczos : cubic;
    const double scale = static_cast<double>(inputs) / outputs;
    const double stretch = std::max(scale, 1.0);  // shrinking widens the kernel: the antialiasing
    const double reach = (filter == Filter::kLanczos ? 3 : 2) * stretch;
    weights_.reserve(outputs * (2 * static_cast<std::size_t>(std::ceil(reach)) + 1));  // taps point into it

    std::vector<double> exact;
    for (int output = 0; output < outputs; ++output) {
      const double centre = (output + 0.5) * scale;
      const int first = std::max<int>(std::trunc(centre - reach + 0.5), 0);
      const int end = std::min<int>(std::trunc(centre + reach + 0.5), inputs);
      exact.clear();
      for (int input = first; input < end; ++input) {
        exact.push_back(kernel((input - centre + 0.5) * (1 / stretch)));
      }
      const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
      for (const double weight : exact) weights_.push_back(std::lround(weight / total * (1 << kWeightBits)));
      taps_.push_back({first, std::span(weights_).last(exact.size())});
    }
  }

  std::span<const Taps> taps() const { return taps_; }

 private:
  std::vector<std::int32_t> weights_;
  std::vector<Taps> taps_;
};

double tasks_between(const cv::Mat& in, const cv::Mat& out) {
  return std::ceil(static_cast<double>(in.total() + out.total()) / kPixelsPerTask);
}

cv::Mat to_width(const cv::Mat& in, int width, Filter filter) {
  if (in.cols == width) return in;
  const SideFilter columns(in.cols, width, filter);
  cv::Mat out(in.rows, width, CV_8UC3);
  const auto filter_bands = [&](const cv::Range& bands) {
    cv::Mat from = cv::Mat::zeros(kRowsAtOnce, in.cols + 1, CV_8UC3);  // with the kernel's spare byte
    cv::Mat to(kRowsAtOnce, width + 1, CV_8UC3);
    for (int top = bands.start * kRowsAtOnce; top < bands.end * kRowsAtOnce; top += kRowsAtOnce) {
      const int rows = std::min(kRowsAtOnce, in.rows - top);
      in.rowRange(top, top + rows).copyTo(from({0, 0, in.cols, rows}));
      filter_across(from.data, from.step, columns.taps(), to.data, to.step);
      to({0, 0, width, rows}).copyTo(out.rowRange(top, top + rows));
    }
  };
  cv::parallel_for_({0, cv::divUp(in.rows, kRowsAtOnce)}, filter_bands, tasks_between(in, out));
  return out;
}

cv::Mat to_height(const cv::Mat& in, int height, Filter filter) {
  if (in.rows == height) return in;
  const SideFilter rows(in.rows, height, filter);
  cv::Mat out(height, in.cols, CV_8UC3);
  const auto filter_rows = [&](const cv::Range& range) {
    for (int row = range.start; row < range.end; ++row) {
      filter_down(in.data, in.step, rows.taps()[row], {out.ptr(row), out.step});
    }
  };
  cv::parallel_for_({0, height}, filter_rows, tasks_between(in, out));
  return out;
}

}  // namespace

cv::Mat resample(const cv::Mat& image, cv::Size size, Filter filter) {
  constexpr Index kLimit = ReadImageOptions{}.max_pixels;
  require(size.width > 0 && size.height > 0 && Index{size.width} * size.height <= kLimit,
          "cannot resample to {}x{}: the sides must be positive, and the limit is {} pixels", size.width,
          size.height, kLimit);
  const cv::Mat bgr = to_bgr(image);
  // Each pass rounds to 8 bits, so their order shows. Pillow shortens a very tall image first.
  if (bgr.rows > Index{100} * bgr.cols && size.height < bgr.rows) {
    return to_width(to_height(bgr, size.height, filter), size.width, filter);
  }
  return to_height(to_width(bgr, size.width, filter), size.height, filter);
}

}  // namespace polyrope
