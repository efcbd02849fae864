#include <opencv2/imgproc.hpp>
#include <random>

#include "polyrope/absolute.h"
#include "polyrope/attention.h"
#include "polyrope/convention.h"
#include "tools/plot/chart.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

constexpr int kTokens = 16, kChannels = 16, kShawReach = 4;

/// One head that is given the same token at every position, so that all differences in its scores come from
/// the encoding.
class RepeatedToken {
 public:
  TokenMatrix<> absolute() {
    return scores(
        tokens_ + sinusoidal_embeddings({.head_dim = kChannels, .pairing = Pairing::kAdjacent}, positions_),
        0, {});
  }
  TokenMatrix<> relative() {
    const TokenMatrix<> table = seeded(2 * kShawReach + 1, kChannels);
    return scores(tokens_, 0, {.relative = RelativePositions::shaw({table, 1})});
  }
  TokenMatrix<> rotary() { return scores(tokens_, kChannels, {}); }
  TokenMatrix<> alibi() {
    const float slope = 0.25;
    return scores(tokens_, 0, {.alibi = Alibi{.slopes = {&slope, 1}}});
  }

 private:
  /// From -1 to 1, and the same with every standard library.
  TokenMatrix<> seeded(Index rows, Index columns) {
    TokenMatrix<> values(rows, columns);
    for (float& value : values.reshaped())
      value = 2.0F * random_() / static_cast<float>(std::mt19937::max()) - 1;
    return values;
  }

  /// attend() keeps no scores, but one-hot values give its weights, and its log-sum-exp undoes the softmax.
  TokenMatrix<> scores(const TokenMatrix<>& x, int rotary_width, AttendOptions options) {
    const Convention convention{.rotary = {.head_dim = kChannels, .width = rotary_width}};
    const TokenMatrix<> q = x * to_queries_, k = x * to_keys_, v = TokenMatrix<>::Identity(kTokens, kTokens);
    TokenMatrix<> weights(kTokens, kTokens);
    Eigen::ArrayXf log_sum_exp(kTokens);
    options.log_sum_exp = {log_sum_exp.data(), kTokens};
    attend(cpu_, {{q, 1}, {k, 1}, {v, 1}}, convention.angles(positions_), {weights, 1}, options);
    return weights.array().log().colwise() + log_sum_exp;
  }

  Context cpu_{{.threads = 1}};
  std::mt19937 random_{1};
  Coordinates positions_ = Eigen::VectorXd::LinSpaced(kTokens, 0, kTokens - 1);
  TokenMatrix<> tokens_ = seeded(1, kChannels).replicate(kTokens, 1);
  TokenMatrix<> to_queries_ = 0.5 * seeded(kChannels, kChannels);
  TokenMatrix<> to_keys_ = 0.5 * seeded(kChannels, kChannels);
};

struct EncodingPanel {
  const char* name;
  /// The step of attention at which the position enters, and what is done there.
  int step;
  const char* change;
  const char* formula;
  TokenMatrix<> scores;
};

constexpr const char* kSteps[] = {"token", "q, k", "q · k", "score"};

/// `level` runs from 0 to 1.
std::string viridis(double level) {
  cv::Mat colour;
  cv::applyColorMap(cv::Mat(1, 1, CV_8U, cv::Scalar(255 * level)), colour, cv::COLORMAP_VIRIDIS);
  const cv::Vec3b bgr = colour.at<cv::Vec3b>(0);
  return fmt::format("#{:02x}{:02x}{:02x}", bgr[2], bgr[1], bgr[0]);
}

/// Neighbours overlap by their outlines, or viewers would show seams between them.
void paint_cell(Canvas& canvas, Point corner, Point opposite, double level) {
  const std::string colour = viridis(level);
  canvas.box({corner, opposite}, colour, {.colour = colour, .width = 0.3});
}

void draw_steps(Canvas& canvas, const Area& area, const EncodingPanel& panel) {
  constexpr double kLink = 5.5, kHeight = 11;
  constexpr int kCount = std::size(kSteps);
  const Pen accent = Look::dots(1).pen;
  const double width = (area.width - (kCount - 1) * kLink) / kCount;
  for (int step = 0; step < kCount; ++step) {
    const Area box(area.x + step * (width + kLink), area.br().y - kHeight, width, kHeight);
    const Point middle = (box.tl() + box.br()) / 2;
    if (step > 0) canvas.arrow({box.x - kLink, middle.y}, {box.x, middle.y});
    canvas.box(box, step == panel.step ? "#fbe3d0" : kUnpainted, step == panel.step ? accent : Pen());
    canvas.text(middle, kSteps[step], {.anchor = Lettering::kMiddle, .size = kFontSize - 0.5});
    if (step != panel.step) continue;
    canvas.arrow({middle.x, box.y - 8}, {middle.x, box.y - 0.5}, accent);
    const double half = text_width(panel.change) / 2;
    canvas.text({std::max(area.x + half, std::min(middle.x, area.br().x - half)), box.y - 13}, panel.change,
                {.anchor = Lettering::kMiddle, .colour = accent.colour});
  }
}

void draw_scores(Canvas& canvas, const Area& square, const TokenMatrix<>& scores) {
  constexpr int kShades = 32;
  const Frame frame{
      square,
      {.label = "key position j", .low = -0.5, .high = kTokens - 0.5, .counts = true},
      {.label = "query position i", .low = -0.5, .high = kTokens - 0.5, .counts = true, .reversed = true}};
  const Axis range{.label = "score", .low = scores.minCoeff(), .high = scores.maxCoeff()};
  for (int i = 0; i < kTokens; ++i) {
    for (int j = 0; j < kTokens; ++j) {
      paint_cell(canvas, frame(j - 0.5, i - 0.5), frame(j + 0.5, i + 0.5), range.share_of(scores(i, j)));
    }
  }
  frame.draw_axes(canvas);

  const Frame bar{
      {square.br().x + 3, square.y, 4, square.height}, {.low = 0, .high = 1}, {.low = 0, .high = kShades}};
  for (int shade = 0; shade < kShades; ++shade)
    paint_cell(canvas, bar(0, shade), bar(1, shade + 1), shade / (kShades - 1.0));
  const Point beside(2, 0), inwards(0, 3);
  const Lettering numbers{.size = kFontSize - 0.5};
  canvas.text(bar(1, kShades) + beside + inwards, number_label(std::round(10 * range.high) / 10), numbers);
  canvas.text(bar(1, 0) + beside - inwards, number_label(std::round(10 * range.low) / 10), numbers);
  canvas.text(bar(1, kShades / 2.0) + 3 * beside, range.label,
              {.anchor = Lettering::kMiddle, .upwards = true});
}

struct EncodingsFigure {
  void add_to(CLI::App& /*command*/) {}

  Json draw(Canvas& canvas) const {
    RepeatedToken head;
    const std::vector<EncodingPanel> panels{
        {"Absolute", 0, "add a vector p(i)", "q = W (x + p(i)); k likewise", head.absolute()},
        {"Relative", 2, "add a vector a(j − i)", "score = q · (k + a(j − i))", head.relative()},
        {"Rotary", 1, "rotate by i and by j", "score = R(i) q · R(j) k", head.rotary()},
        {"ALiBi", 3, "subtract a penalty", "score = q · k − m |i − j|", head.alibi()}};
    canvas.heading(
        "Where a position enters attention",
        "Each map scores one token, repeated at every position. Stripes mean that only i − j counts.");

    constexpr double kGap = 10, kStepsTop = 16, kStepsHeight = 29, kMapTop = 62, kLeft = 22, kRight = 25;
    const double page = canvas.take(0).width;
    const int columns = page > 6 * kPointsPerInch ? 4 : 2;
    const double width = (page - (columns - 1) * kGap) / columns, side = width - kLeft - kRight;
    Json drawn = Json::object();
    Area strip;
    for (const EncodingPanel& panel : panels) {
      const int column = static_cast<int>(drawn.size()) % columns;
      if (column == 0) strip = canvas.take(kMapTop + side + kBottomAxisRoom);
      const double left = strip.x + column * (width + kGap);
      canvas.text({left, strip.y + 10}, fmt::format("({:c}) {}", 'a' + drawn.size(), panel.name),
                  {.bold = true});
      draw_steps(canvas, {left, strip.y + kStepsTop, width, kStepsHeight}, panel);
      canvas.text({left + width / 2, strip.y + kMapTop - 9}, panel.formula, {.anchor = Lettering::kMiddle});
      draw_scores(canvas, {left + kLeft, strip.y + kMapTop, side, side}, panel.scores);
      for (const auto& row : panel.scores.rowwise())
        drawn[panel.name].push_back(std::vector(row.begin(), row.end()));
    }
    return {{"scores", drawn}};
  }
};

}  // namespace

void add_encodings(CLI::App& program) {
  add_command<FigureCommand<EncodingsFigure>>(
      program, "encodings", "For teaching: where absolute, relative, rotary and ALiBi enter");
}

}  // namespace polyrope::cli
