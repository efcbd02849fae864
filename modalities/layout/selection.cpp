#include "polyrope/selection.h"

#include <algorithm>
#include <cmath>
#include <opencv2/core.hpp>
#include <tuple>

#include "base/bounds.h"
#include "polyrope/patches.h"

namespace polyrope {
namespace {

/// The reasons to drop a token. They rank the tokens, in this order, when a fixed share is to be kept.
enum DropReason { kOutside = 1, kFlat = 2, kRepeated = 4 };

struct Candidate {
  Index token = 0;
  int drop_reasons = 0;
  double detail = 0;

  /// Best first. Equals are ordered by Fibonacci hashing, which spreads any share of them evenly.
  auto rank() const {
    return std::tuple(drop_reasons, -detail, static_cast<std::uint64_t>(token) * 0x9E3779B97F4A7C15);
  }
};

/// For each cell, how many elements with content touch it. A box marks its corners, and running sums fill it
/// in, so that a large box costs no more than a small one.
cv::Mat1i count_cover(const Layout& layout, const Grid& grid) {
  std::vector<bool> has_children(layout.elements.size());
  for (const LayoutElement& element : layout.elements) {
    if (element.parent) has_children.at(*element.parent) = true;
  }
  const Transform to_grid = Transform::to_grid(layout.size, grid);
  cv::Mat1i cover = cv::Mat1i::zeros(grid.rows + 1, grid.columns + 1);
  for (std::size_t i = 0; i < layout.elements.size(); ++i) {
    const LayoutElement& element = layout.elements[i];
    const Box box = to_grid(element.box) & Box::of(cv::Size2d(grid.columns, grid.rows));
    if (box.empty() || (has_children[i] && element.text.empty() && !element.interactive)) continue;
    constexpr double kRounding = 1e-9;  // an edge on a grid line touches nothing beyond it
    const int left = cvFloor(box.left + kRounding), right = cvCeil(box.right - kRounding);
    const int top = cvFloor(box.top + kRounding), bottom = cvCeil(box.bottom - kRounding);
    ++cover(top, left), --cover(top, right), --cover(bottom, left), ++cover(bottom, right);
  }
  for (int row = 1; row < cover.rows; ++row) cover.row(row) += cover.row(row - 1);
  for (int column = 1; column < cover.cols; ++column) cover.col(column) += cover.col(column - 1);
  return cover;
}

/// A pixel of margin catches an edge that falls on the line between two tokens.
bool is_flat(const cv::Mat3b& frame, cv::Rect cell, int tolerance) {
  const cv::Mat3b pixels = frame((cell - cv::Point(1, 1) + cv::Size(2, 2)) & cv::Rect({}, frame.size()));
  cv::Vec3b low = pixels(0, 0), high = low;
  for (int row = 0; row < pixels.rows; ++row) {
    for (const cv::Vec3b& pixel : std::span(pixels[row], pixels.cols)) {
      for (int channel = 0; channel < 3; ++channel) {
        low[channel] = std::min(low[channel], pixel[channel]);
        high[channel] = std::max(high[channel], pixel[channel]);
        if (high[channel] - low[channel] > tolerance) return false;
      }
    }
  }
  return true;
}

/// Text and icons change in both directions, so they score above a rule or a border.
double detail_in(const cv::Mat& pixels) {
  const int last = pixels.rows - 1;
  const double down = cv::norm(pixels.rowRange(0, last), pixels.rowRange(1, last + 1), cv::NORM_L1);
  const double across = cv::norm(pixels.colRange(0, last), pixels.colRange(1, last + 1), cv::NORM_L1);
  return (1 + down) * (1 + across);
}

std::vector<Candidate> judge_tokens(const std::vector<cv::Mat>& frames, const PictureSettings& settings,
                                    const SelectOptions& options) {
  const Grid grid = grid_of(frames[0].size(), settings, std::ssize(frames));
  const int side = settings.patch * settings.merge;
  const Index cells = grid.rows * grid.columns;
  const cv::Mat1i cover = options.layout ? count_cover(*options.layout, grid) : cv::Mat1i();
  // Comparing with the frame in which a cell was last new, not with the one before, catches a slow fade.
  std::vector<const cv::Mat*> last_new(cells);

  std::vector<Candidate> candidates(grid.tokens());
  for (Index token = 0; token < grid.tokens(); ++token) {
    const int row = token % cells / grid.columns, column = token % grid.columns;
    const cv::Rect cell(column * side, row * side, side, side);
    const auto rest = std::span(frames).subspan(token / cells * settings.temporal_patch);
    const auto step = rest.first(std::min<std::size_t>(settings.temporal_patch, rest.size()));
    const cv::Mat*& reference = last_new[token % cells];

    bool flat = options.drop_flat, repeated = options.drop_repeats && reference != nullptr;
    for (const cv::Mat& frame : step) {
      flat = flat && is_flat(frame, cell, options.tolerance);
      repeated = repeated && cv::norm(frame(cell), (*reference)(cell), cv::NORM_INF) <= options.tolerance;
    }
    // Keep a cell that has just become flat: it shows that something has disappeared.
    if (reference != nullptr && options.drop_repeats && !repeated) flat = false;
    if (!repeated) reference = &step.back();
    const bool outside = options.layout != nullptr && cover(row, column) == 0;
    candidates[token] = {.token = token,
                         .drop_reasons = outside * kOutside + flat * kFlat + repeated * kRepeated,
                         .detail = options.keep ? detail_in(step.back()(cell)) : 0};
  }
  return candidates;
}

}  // namespace

void SelectOptions::validate() const {
  require(!keep || (*keep > 0 && *keep <= 1), "keep is {}, but must be above 0 and at most 1",
          keep.value_or(0));
  require_within("tolerance", tolerance, 0, 255);
}

std::vector<Index> select_tokens(std::span<const cv::Mat> frames, const PictureSettings& settings,
                                 const SelectOptions& options) {
  options.validate();
  require(!frames.empty(), "there are no frames to select from");
  std::vector<cv::Mat> bgr;
  for (const cv::Mat& frame : frames) {
    require(frame.size() == frames[0].size(), "frame {} is not of the first frame's size", bgr.size());
    bgr.push_back(to_bgr(frame));
  }
  std::vector<Candidate> candidates = judge_tokens(bgr, settings, options);
  const Index without_reason = std::count_if(candidates.begin(), candidates.end(),
                                             [](const Candidate& c) { return c.drop_reasons == 0; });
  // In floating point 0.07 x 100 is a little over 7, which must not be rounded up to 8.
  const Index wanted =
      options.keep ? static_cast<Index>(std::ceil(*options.keep * candidates.size() - 1e-9)) : without_reason;
  std::vector<Index> kept(std::max<Index>(wanted, 1));
  const auto end = candidates.begin() + std::ssize(kept);
  std::nth_element(candidates.begin(), end, candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.rank() < b.rank(); });
  std::transform(candidates.begin(), end, kept.begin(), [](const Candidate& c) { return c.token; });
  std::sort(kept.begin(), kept.end());
  return kept;
}

std::vector<Index> select_tokens(const cv::Mat& image, const PictureSettings& settings,
                                 const SelectOptions& options) {
  const cv::Mat resized = resample(image, image_size(image.size(), settings));
  return select_tokens({&resized, 1}, settings, options);
}

}  // namespace polyrope
