#include "tools/plot/panels.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bounds.h"
#include "tools/common/segments.h"

namespace polyrope::cli {

cv::Size parse_grid(const std::string& text) {
  constexpr double kMaxCells = 1 << 16;
  const std::optional<cv::Size> crossed = parse_size(text);
  require(crossed.has_value(), "--grid is {}, but must be ROWSxCOLUMNS", text);
  require_within("the number of tokens in --grid", 1.0 * crossed->width * crossed->height, 1, kMaxCells);
  return {crossed->height, crossed->width};
}

std::vector<Frame> take_panels(Canvas& canvas, const Frame& like, const PanelLayout& layout) {
  constexpr double kGap = 8;
  const double page = canvas.take(0).width - kLeftAxisRoom;
  const double aspect = std::clamp(layout.aspect, 0.1, 10.0),
               caption = layout.caption_lines * kLineHeight + 4;
  const Index most = std::clamp<Index>(page / layout.least_width, 1, layout.count);
  const Index columns = divide_up(layout.count, divide_up(layout.count, most));
  const double width = std::min({page / columns - kGap, 1.3 * page * aspect, layout.most_width});

  std::vector<Frame> frames(layout.count, like);
  Area strip;
  for (Index i = 0; i < layout.count; ++i) {
    if (i % columns == 0) strip = canvas.take(caption + width / aspect);
    frames[i].area = {strip.x + kLeftAxisRoom + i % columns * (width + kGap), strip.y + caption, width,
                      width / aspect};
    if (i + columns < layout.count) frames[i].x.label.clear();
    if (i % columns != 0) frames[i].y.label.clear();
  }
  canvas.take(kBottomAxisRoom + 2);
  return frames;
}

void draw_caption(Canvas& canvas, const Frame& panel, std::string_view text, const std::string& colour,
                  int line) {
  canvas.text(panel.area.tl() - Point(0, 5.5 + line * kLineHeight), text,
              {.colour = colour, .room = panel.area.width + 6});
}

void draw_colour_bar(Canvas& canvas, const Axis& scale,
                     const std::function<cv::Mat(const cv::Mat_<float>&)>& paint) {
  constexpr int kShades = 256;
  const Area strip = canvas.take(6);
  const Frame bar{{strip.x + kLeftAxisRoom, strip.y, strip.width - kLeftAxisRoom - 8, strip.height},
                  scale,
                  {.low = 0, .high = 1}};
  cv::Mat_<float> ramp(8, kShades);
  for (int shade = 0; shade < kShades; ++shade) ramp.col(shade) = shade / (kShades - 1.0F);
  canvas.image(bar.area, paint(ramp));
  canvas.box(bar.area, kUnpainted, {});
  bar.draw_bottom_axis(canvas);
  canvas.take(kBottomAxisRoom);
}

}  // namespace polyrope::cli
