#include "polyrope/overlay.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <ostream>

#include "base/bounds.h"
#include "polyrope/atomic_file.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

constexpr Index kMaxGridSide = 4096;

cv::Rect pixels_of(const Box& box) {
  return {cv::Point(cvRound(box.left), cvRound(box.top)), cv::Point(cvRound(box.right), cvRound(box.bottom))};
}

void draw_tokens(cv::Mat& image, const Grid& grid, const std::optional<std::vector<Index>>& kept) {
  require(grid.steps == 1 && grid.rows > 0 && grid.columns > 0 && grid.rows <= kMaxGridSide &&
              grid.columns <= kMaxGridSide,
          "the grid is {}x{}x{}, but must be that of one image", grid.steps, grid.rows, grid.columns);
  std::vector<bool> dimmed(grid.tokens(), kept.has_value());
  for (const Index token : kept.value_or(std::vector<Index>())) {
    require_within("a kept token", token, 0, grid.tokens() - 1);
    dimmed[token] = false;
  }
  const Transform to_pixels = Transform::to_grid(image.size(), grid).inverse();
  cv::Mat marked = image.clone();
  for (Index token = 0; token < grid.tokens(); ++token) {
    const Index row = token / grid.columns, column = token % grid.columns;
    const cv::Rect cell = pixels_of(to_pixels(Box{1.0 * column, 1.0 * row, column + 1.0, row + 1.0}));
    if (dimmed[token]) cv::rectangle(marked, cell, cv::Scalar::all(0), cv::FILLED);
    cv::rectangle(marked, cell + cv::Size(1, 1), cv::Scalar::all(128));
  }
  cv::addWeighted(image, 0.6, marked, 0.4, 0, image);
}

}  // namespace

cv::Mat draw_layout(const cv::Mat& screenshot, const Layout& layout, const OverlayOptions& options) {
  require(options.grid || !options.kept, "kept tokens need their grid");
  cv::Mat drawn = to_bgr(screenshot).clone();
  if (options.grid) draw_tokens(drawn, *options.grid, options.kept);
  const cv::Scalar magenta(255, 0, 255), green(0, 170, 0), blue(255, 160, 80);
  const Transform to_screenshot = Transform::resize(layout.size, drawn.size());
  for (const LayoutElement& element : layout.elements) {
    cv::rectangle(drawn, pixels_of(to_screenshot(element.box)),
                  element.interactive    ? magenta
                  : element.text.empty() ? blue
                                         : green,
                  element.interactive ? 2 : 1);
  }
  return drawn;
}

bool can_write_image(const std::filesystem::path& file) { return cv::haveImageWriter(file); }

cv::Mat draw_heat(const cv::Mat& image, const cv::Mat_<float>& levels) {
  require(!levels.empty() && levels.dims == 2, "the map of levels must have rows and columns");
  // The image goes grey, so that all colour is the map's.
  cv::Mat grey, level, heat, drawn;
  cv::cvtColor(to_bgr(image), grey, cv::COLOR_BGR2GRAY);
  levels.convertTo(level, CV_8U, 255);
  cv::resize(level, level, grey.size(), 0, 0, cv::INTER_CUBIC);
  cv::applyColorMap(level, heat, cv::COLORMAP_INFERNO);
  cv::addWeighted(to_bgr(grey), 0.5, heat, 0.65, 0, drawn);
  return drawn;
}

void write_image(const std::filesystem::path& file, const cv::Mat& image) {
  std::vector<uchar> bytes;
  require(can_write_image(file), "{}: the name must end in .png, .jpg or the like", file.string());
  require(cv::imencode(file.extension(), to_bgr(image), bytes), "{}: OpenCV cannot encode the image",
          file.string());
  write_atomically(file, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  });
}

}  // namespace polyrope
