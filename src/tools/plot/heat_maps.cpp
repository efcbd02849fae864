#include "tools/plot/heat_maps.h"

#include <fmt/format.h>

#include <algorithm>
#include <opencv2/core.hpp>

#include "base/require.h"
#include "polyrope/image.h"
#include "polyrope/overlay.h"
#include "tools/plot/panels.h"

namespace polyrope::cli {
namespace {

constexpr std::size_t kListedElements = 5;
/// The image under the map is dimmed, so that the map's brightest colours still differ over a white screen.
constexpr double kDimming = 0.75;
constexpr const char* kOutline = "#56b4e9";

/// The share of the attention that each cell gets, in per cent.
cv::Mat_<float> percentages(const Panel& panel, const Eigen::RowVectorXf& weights) {
  cv::Mat_<float> cells(panel.slots.size());
  std::transform(panel.slots.begin(), panel.slots.end(), cells.begin(),
                 [&](int slot) { return slot < weights.size() ? 100 * weights[slot] : 0; });
  return cells;
}

/// From 0 to the largest value, or if logarithmic, over at most two decades below it.
Axis colour_scale(const std::vector<cv::Mat_<float>>& maps, bool logarithmic) {
  Axis scale{.label = "attention on each token (%)", .logarithmic = logarithmic};
  for (const cv::Mat_<float>& map : maps) {
    for (const float cell : map) scale.cover(cell);
  }
  require(scale.high > 0, "the token does not see the image: choose one that comes after its start");
  scale.low = logarithmic ? std::clamp(scale.low, scale.high / 100, scale.high / 2) : 0;
  return scale;
}

struct RankedElement {
  const LayoutElement* element;
  double percentage;
};

/// The elements with text that get the most attention. A cell counts by the share of it that is covered.
std::vector<RankedElement> most_attended(const Layout& layout, const std::vector<cv::Mat_<float>>& maps) {
  std::vector<RankedElement> ranked;
  for (const LayoutElement& element : layout.elements) {
    if (element.text.empty()) continue;
    double total = 0;
    for (const cv::Mat_<float>& map : maps) {
      const Box box = Transform::resize(layout.size, map.size())(element.box) & Box::of(map.size());
      for (int row = static_cast<int>(box.top); row < box.bottom; ++row) {
        for (int column = static_cast<int>(box.left); column < box.right; ++column) {
          total +=
              map(row, column) * (box & Box{1.0 * column, 1.0 * row, column + 1.0, row + 1.0}).size().area();
        }
      }
    }
    ranked.push_back({&element, total});
  }
  std::ranges::stable_sort(ranked, std::greater(), &RankedElement::percentage);
  ranked.resize(std::min(ranked.size(), kListedElements));
  return ranked;
}

class HeatMaps {
 public:
  HeatMaps(Canvas& canvas, const Attended& attended, const std::optional<Layout>& layout, bool logarithmic)
      : canvas_(canvas), attended_(attended) {
    for (const Panel& panel : attended.panels) maps_.push_back(percentages(panel, attended.weights));
    scale_ = colour_scale(maps_, logarithmic);
    if (layout) elements_ = most_attended(*layout, maps_);
  }

  Json draw() {
    const Index count = std::ssize(maps_);
    const cv::Size size = attended_.panels[0].image.size();
    PanelLayout layout{.count = count, .aspect = size.aspectRatio()};
    // Two views of a wide image are larger one above the other.
    if (count == 2 && attended_.panels[0].image.data == attended_.panels[1].image.data && layout.aspect > 1 &&
        canvas_.take(0).width - kLeftAxisRoom < 5 * kPointsPerInch) {
      layout.least_width = HUGE_VAL;
    }
    const Frame pixels{
        .x = {.label = "x (pixels)", .low = 0, .high = 1.0 * size.width, .counts = true},
        .y = {.label = "y (pixels)", .low = 0, .high = 1.0 * size.height, .counts = true, .reversed = true}};
    const std::vector<Frame> frames = take_panels(canvas_, pixels, layout);
    Json panels = Json::array();
    for (Index i = 0; i < count; ++i) panels.push_back(draw_panel(frames[i], attended_.panels[i], maps_[i]));
    // The colours as they come out over a mid grey.
    draw_colour_bar(canvas_, scale_, [](const cv::Mat_<float>& ramp) {
      return draw_heat(cv::Mat(ramp.size(), CV_8UC3, cv::Scalar::all(kDimming * 128)), ramp);
    });
    return {
        {"slot", attended_.slot}, {"token", attended_.token}, {"panels", panels}, {"elements", list_marks()}};
  }

 private:
  Json draw_panel(const Frame& frame, const Panel& panel, const cv::Mat_<float>& map) {
    cv::Mat_<float> levels = map.clone();
    for (float& level : levels) level = scale_.share_of(level);
    canvas_.image(frame.area,
                  draw_heat(kDimming * resample(panel.image, canvas_.pixels_in(frame.area.size())), levels));
    frame.draw_axes(canvas_);
    const double total = cv::sum(map)[0];
    draw_caption(
        canvas_, frame,
        fmt::format("{}: {:.3g}%{}", panel.name, total, frame.area.width > 130 ? " of the attention" : ""));

    const auto on_page = [&](const Box& box, cv::Size2d whole) {
      const Box placed = Transform::resize(whole, frame.area.size())(box);
      return Area(frame.area.tl() + Point(placed.left, placed.top), placed.size());
    };
    for (std::size_t rank = 0; rank < elements_.size(); ++rank) {
      draw_numbered(on_page(elements_[rank].element->box, panel.image.size()), rank + 1, frame.area);
    }
    if (const auto found = std::find(panel.slots.begin(), panel.slots.end(), attended_.slot);
        found != panel.slots.end()) {
      const Point cell = found.pos();
      draw_query(on_page({cell.x, cell.y, cell.x + 1, cell.y + 1}, map.size()));
      query_is_shown_ = true;
    }

    return {{"name", panel.name}, {"total", total}, {"percentages", rows_of(map)}};
  }

  void draw_query(const Area& cell) {
    canvas_.box(cell, kUnpainted, {.width = 1.6});
    canvas_.box(cell, kUnpainted, {.colour = kPaper, .width = 0.7});
  }

  void draw_badge(Point corner, std::size_t number) {
    canvas_.box({corner, cv::Size2d(kBadge, kBadge)}, kOutline);
    canvas_.text(corner + Point(kBadge, kBadge) / 2, fmt::to_string(number),
                 {.anchor = Lettering::kMiddle, .size = kFontSize - 1, .bold = true});
  }

  void draw_numbered(const Area& box, std::size_t number, const Area& panel) {
    canvas_.box(box, kUnpainted, {.colour = kOutline, .width = 0.7});
    draw_badge(
        {box.x - kBadge >= panel.x ? box.x - kBadge : std::min(box.br().x, panel.br().x - kBadge), box.y},
        number);
  }

  /// The legend of what is marked on the images. Returns the elements.
  Json list_marks() {
    constexpr double kIndent = kBadge + 4;
    if (query_is_shown_) {
      const Area row = canvas_.take(kLineHeight);
      draw_query({row.x + 1, row.y + 2, kBadge - 2, kBadge - 2});
      canvas_.text({row.x + kIndent, row.y + row.height / 2}, "the token that attends");
    }
    Json listed = Json::array();
    for (const RankedElement& each : elements_) {
      const Area row = canvas_.take(kLineHeight);
      draw_badge({row.x, row.y + 1}, listed.size() + 1);
      canvas_.text({row.x + kIndent, row.y + row.height / 2},
                   fmt::format("{:.2g}%: {}", each.percentage, each.element->text),
                   {.room = row.width - kIndent});
      listed.push_back({{"text", each.element->text}, {"percentage", each.percentage}});
    }
    return listed;
  }

  static constexpr double kBadge = 7;

  Canvas& canvas_;
  const Attended& attended_;
  std::vector<cv::Mat_<float>> maps_;
  Axis scale_;
  std::vector<RankedElement> elements_;
  bool query_is_shown_ = false;
};

}  // namespace

Json draw_heat_maps(Canvas& canvas, const Attended& attended, const std::optional<Layout>& layout,
                    bool logarithmic) {
  return HeatMaps(canvas, attended, layout, logarithmic).draw();
}

}  // namespace polyrope::cli
