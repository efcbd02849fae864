#include <numbers>

#include "polyrope/rotate.h"
#include "tools/plot/chart.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

constexpr int kDegreesPerPosition = 20;
constexpr int kDifference = 2;
constexpr int kKeyPositions[] = {0, 4, 9};
constexpr float kQuery[] = {0.6F, 0.8F}, kKey[] = {0.9F, 0.2F};

/// A head of one pair.
class Plane {
 public:
  Point rotated(const float (&vector)[2], double position) {
    TokenMatrix<> x = TokenMatrix<>::Map(vector, 1, 2);
    rotate(cpu_, convention_.angles(Coordinates::Constant(1, 1, position)), {x, 1});
    return {x(0), x(1)};
  }

 private:
  Context cpu_{{.threads = 1}};
  Convention convention_{
      .rotary = {.head_dim = 2, .top_frequency = kDegreesPerPosition * std::numbers::pi / 180}};
};

void draw_angle_between(Canvas& canvas, const Frame& frame, Point from, Point to) {
  constexpr int kSteps = 24;
  constexpr double kRadius = 0.4;
  const double start = std::atan2(from.y, from.x), sweep = std::atan2(from.cross(to), from.dot(to));
  std::vector<Point> arc;
  for (int step = 0; step <= kSteps; ++step) {
    const double angle = start + sweep * step / kSteps;
    arc.push_back(frame(kRadius * std::cos(angle), kRadius * std::sin(angle)));
  }
  canvas.line(arc);
}

struct RotationFigure {
  void add_to(CLI::App& /*command*/) {}

  Json draw(Canvas& canvas) const {
    Plane plane;
    canvas.heading(
        "Only the difference of two positions counts",
        fmt::format("A query at position m and a key at n rotate by {}° a position. Move both, and the "
                    "angle between them stays.",
                    kDegreesPerPosition));
    const Json planes = draw_planes(canvas, plane);

    Chart chart{.x = {.label = "difference of positions, m − n", .counts = true},
                .y = {.label = "q · k", .low = -1, .high = 1},
                .height = 64};
    const Look looks[] = {{.pen = {.colour = kGrey, .width = 0.8}, .joined = true},
                          {.pen = Look::dots(2).pen, .marker = Marker{.radius = 2.8, .hollow = true}},
                          {.marker = Marker{Symbol::kCross, 1.4}}};
    for (const int key : kKeyPositions) {
      Series series{fmt::format("key at n = {}", key), looks[chart.series.size()]};
      for (int difference = 0; difference <= 360 / kDegreesPerPosition; ++difference) {
        series.add(difference, plane.rotated(kQuery, key + difference).dot(plane.rotated(kKey, key)));
      }
      chart.series.push_back(series);
    }
    return {{"planes", planes}, {"charts", draw_charts(canvas, {chart})}};
  }

  static Json draw_planes(Canvas& canvas, Plane& plane) {
    constexpr double kGap = 7, kReach = 1.35;
    const Area page = canvas.take(3);
    const double pitch = (page.width - kLeftAxisRoom + 1) / std::size(kKeyPositions), side = pitch - kGap;
    const double top = canvas.take(2 * kLineHeight + 1).br().y;
    canvas.take(side + kBottomAxisRoom);

    const Pen query_pen = Look::dots(0).pen, key_pen = Look::dots(1).pen;
    const Pen unrotated{.colour = kGrey, .dashes = "1 1"};
    Json planes = Json::array();
    for (const int n : kKeyPositions) {
      const Frame frame{
          {page.x + kLeftAxisRoom + pitch * planes.size(), top, side, side},
          {.label = "channel 0", .low = -kReach, .high = kReach, .counts = true},
          {.label = planes.empty() ? "channel 1" : "", .low = -kReach, .high = kReach, .counts = true}};
      frame.draw_grid(canvas);
      frame.draw_axes(canvas);
      const int m = n + kDifference;
      const Point q = plane.rotated(kQuery, m), k = plane.rotated(kKey, n);
      canvas.arrow(frame(0, 0), frame(kQuery[0], kQuery[1]), unrotated);
      canvas.arrow(frame(0, 0), frame(kKey[0], kKey[1]), unrotated);
      draw_angle_between(canvas, frame, k, q);
      for (const auto& [name, tip, pen] : {std::tuple("q", q, query_pen), std::tuple("k", k, key_pen)}) {
        canvas.arrow(frame(0, 0), frame(tip.x, tip.y), pen);
        canvas.text(frame(1.2 * tip.x, 1.2 * tip.y), name,
                    {.anchor = Lettering::kMiddle, .colour = pen.colour, .bold = true});
      }
      const double middle = frame(0, 0).x;
      canvas.text({middle, top - 1.6 * kLineHeight}, fmt::format("m = {}, n = {}", m, n),
                  {.anchor = Lettering::kMiddle});
      canvas.text({middle, top - 0.6 * kLineHeight}, fmt::format("q · k = {:.3f}", q.dot(k)),
                  {.anchor = Lettering::kMiddle});
      planes.push_back({{"m", m}, {"n", n}, {"q", {q.x, q.y}}, {"k", {k.x, k.y}}, {"product", q.dot(k)}});
    }
    draw_legend(canvas, {{"query, rotated", {query_pen, true}},
                         {"key, rotated", {key_pen, true}},
                         {"unrotated", {unrotated, true}}});
    return planes;
  }
};

}  // namespace

void add_rotation(CLI::App& program) {
  add_command<FigureCommand<RotationFigure>>(program, "turning",
                                             "For teaching: a query and a key rotate in the plane");
}

}  // namespace polyrope::cli
