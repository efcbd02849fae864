#include <fmt/format.h>

#include <algorithm>
#include <opencv2/core.hpp>

#include "polyrope/image.h"
#include "polyrope/layout.h"
#include "polyrope/overlay.h"
#include "tools/plot/attended.h"
#include "tools/plot/chart.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

constexpr Index kMaxPlottedFrames = 128;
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
    constexpr double kGap = 8, kLeastWidth = 62;
    const Index count = std::ssize(maps_);
    const double page = canvas_.take(0).width - kLeftAxisRoom;
    const double aspect = std::clamp(attended_.panels[0].image.size().aspectRatio(), 0.1, 10.0);
    // Two views of a wide image are larger one above the other.
    const bool stacked = count == 2 && attended_.panels[0].image.data == attended_.panels[1].image.data &&
                         aspect > 1 && page < 5 * kPointsPerInch;
    const Index most = std::min<Index>(page / kLeastWidth, count);
    const Index rows = stacked ? 2 : (count + most - 1) / most, columns = (count + rows - 1) / rows;
    const double width = std::min(page / columns - kGap, 1.3 * page * aspect);

    Json panels = Json::array();
    Area strip;
    for (Index i = 0; i < count; ++i) {
      if (i % columns == 0) strip = canvas_.take(kLineHeight + 4 + width / aspect);
      const cv::Size size = attended_.panels[i].image.size();
      const Frame frame{{strip.x + kLeftAxisRoom + i % columns * (width + kGap), strip.y + kLineHeight + 4,
                         width, width / aspect},
                        {.label = i / columns == rows - 1 ? "x (pixels)" : "",
                         .low = 0,
                         .high = 1.0 * size.width,
                         .counts = true},
                        {.label = i % columns == 0 ? "y (pixels)" : "",
                         .low = 0,
                         .high = 1.0 * size.height,
                         .counts = true,
                         .reversed = true}};
      panels.push_back(draw_panel(frame, attended_.panels[i], maps_[i]));
    }
    canvas_.take(kBottomAxisRoom + 2);
    draw_colour_bar();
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
    canvas_.text(
        frame.area.tl() - Point(0, 5.5),
        fmt::format("{}: {:.3g}%{}", panel.name, total, frame.area.width > 130 ? " of the attention" : ""),
        {.room = frame.area.width + 6});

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

    Json rows = Json::array();
    for (int row = 0; row < map.rows; ++row) rows.push_back(std::vector(map[row], map[row] + map.cols));
    return {{"name", panel.name}, {"total", total}, {"percentages", rows}};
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

  /// The colours as they come out over a mid grey.
  void draw_colour_bar() {
    constexpr int kShades = 256;
    const Area strip = canvas_.take(6);
    const Frame bar{{strip.x + kLeftAxisRoom, strip.y, strip.width - kLeftAxisRoom - 8, strip.height},
                    scale_,
                    {.low = 0, .high = 1}};
    cv::Mat_<float> ramp(1, kShades);
    for (int shade = 0; shade < kShades; ++shade) ramp(shade) = shade / (kShades - 1.0);
    canvas_.image(bar.area, draw_heat(cv::Mat(8, kShades, CV_8UC3, cv::Scalar::all(kDimming * 128)), ramp));
    canvas_.box(bar.area, kUnpainted, {});
    bar.draw_bottom_axis(canvas_);
    canvas_.take(kBottomAxisRoom);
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

struct AttentionFigure {
  AttentionRequest request;
  std::optional<std::string> image;
  std::optional<std::string> layout_file;
  bool logarithmic = false;

  void add_to(CLI::App& command) {
    request.model.add_to(command);
    auto* image_flag = command.add_option("--image", image, "An image or a screenshot");
    command.add_option("--layout", layout_file, "Its elements: the most attended are marked")
        ->needs(image_flag);
    auto* video = command.add_option("--video", request.video, "A video file or a folder of frames")
                      ->excludes(image_flag);
    command
        .add_option("--fps", request.sampling.fps, "The frames to take for each second. Default: the model's")
        ->needs(video);
    command.add_option("--max-frames", request.sampling.max_frames, "The most frames")
        ->needs(video)
        ->default_str(std::to_string(request.sampling.max_frames.value_or(0)));
    auto* pixels = command.add_option("--max-pixels", request.max_pixels,
                                      "The largest area of an image or frame, once resized");

    auto* prompt = command.add_option("--prompt", request.prompt,
                                      "Run --model, a checkpoint's folder or id, on this question");
    command.add_option("--max-tokens", request.max_tokens, "The longest answer")
        ->needs(prompt)
        ->capture_default_str();
    add_choice(command, "--precision", request.loading.precision, kPrecisions,
               "The checkpoint's weights. Default: its own")
        ->needs(prompt);
    auto* tensors =
        command.add_option("--tensors", request.tensors, "Safetensors with unrotated q and k, and positions")
            ->excludes(prompt);
    add_list(command, "--first", request.first_slots,
             "The slot at which the image begins, or each step of the video")
        ->needs(tensors);
    add_choice(command, "--mask", request.causal,
               std::map<std::string, bool>{{"causal", true}, {"none", false}},
               "Default: causal, but none for a vision encoder")
        ->needs(tensors);
    command.add_option("--grid", request.grid, "ROWSxCOLUMNS of tokens, in place of the model's sizing")
        ->needs(image_flag)
        ->excludes(prompt)
        ->excludes(pixels);

    auto* slot = command.add_option("--token", request.slot, "The query by its slot; -1 is the last");
    auto* at = add_list(command, "--at", request.at,
                        "The query by its place: X,Y from 0 to 1, then perhaps PANEL from 0")
                   ->excludes(slot);
    command.add_option("--word", request.word, "The query by its text in the answer or the question")
        ->needs(prompt)
        ->excludes(slot)
        ->excludes(at);
    add_list(command, "--heads", request.heads, "Average over these query heads. Default: all");
    command.add_flag("--log", logarithmic,
                     "A logarithmic scale of colours, for when a few tokens take nearly all");
    add_threads_option(command, request.loading.cpu);
  }

  Json draw(Canvas& canvas) {
    require(image || request.video, "give an --image or a --video to draw the attention on");
    require(request.tensors || request.model.tower == Tower::kLanguage,
            "--tower vision needs the vision encoder's --tensors");
    require(request.at.empty() || request.at.size() == 2 || request.at.size() == 3,
            "--at must be X,Y or X,Y,PANEL");
    require_within("--max-frames", request.sampling.max_frames.value_or(1), 1, kMaxPlottedFrames);
    require_positive("--max-pixels", request.max_pixels.value_or(1));
    request.sampling.max_pixels = request.max_pixels;
    if (image) request.image = read_image(*image);
    std::optional<Layout> layout;
    if (layout_file) layout = read_layout(*layout_file, {.size = request.image.size(), .picture = *image});

    const Attended attended = (request.prompt    ? attend_checkpoint
                               : request.tensors ? attend_tensors
                                                 : attend_seeded)(request);
    require(attended.weights.allFinite(), "the scores overflow, so the weights are not finite");
    canvas.heading(fmt::format("Attention of token {}{} over {}", attended.slot,
                               attended.token.empty() ? "" : fmt::format(", {},", to_text(attended.token)),
                               last_name(image ? *image : *request.video)),
                   attended.caption);
    Json numbers = HeatMaps(canvas, attended, layout, logarithmic).draw();
    if (layout) warn(layout->warning);
    return numbers;
  }
};

}  // namespace

void add_attention(CLI::App& program) {
  add_command<FigureCommand<AttentionFigure>>(program, "attention",
                                              "One token's attention over an image, a screenshot or a video");
}

}  // namespace polyrope::cli
