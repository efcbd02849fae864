#include "tools/plot/axes.h"

#include <fmt/core.h>

#include <algorithm>

namespace polyrope::cli {
namespace {

constexpr double kTickLength = 2;
/// The least room for a tick along each axis.
constexpr double kRoomAcross = 26, kRoomUp = 13;
constexpr double kTickFontSize = kFontSize - 0.5;

/// The smallest of 1, 2 and 5 times a power of ten that is no less than `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double times : {1, 2, 5}) {
    if (times * power >= least) return times * power;
  }
  return 10 * power;
}

std::vector<double> multiples_within(double step, double low, double high) {
  constexpr double kSlack = 1e-9;
  const double first = std::ceil(low / step - kSlack), last = std::floor(high / step + kSlack);
  std::vector<double> multiples;
  for (int count = 0; count <= last - first; ++count) multiples.push_back((first + count) * step + 0.0);
  return multiples;
}

std::vector<double> round_ticks(const Axis& axis, double most) {
  const double decades = axis.logarithmic ? std::log10(axis.high) - std::log10(axis.low) : 0;
  if (decades < 1) {
    const double step = round_step((axis.high - axis.low) / most);
    return multiples_within(axis.counts ? std::max(step, 1.0) : step, axis.low, axis.high);
  }
  const double step = std::ceil(decades / most);
  std::vector<double> ticks;
  for (const double power : multiples_within(step, std::log10(axis.low) - 1, std::log10(axis.high))) {
    ticks.push_back(std::pow(10, power));
    if (2 * decades <= most) ticks.push_back(3 * ticks.back());
  }
  std::erase_if(ticks, [&](double tick) { return tick < axis.low || tick > axis.high; });
  return ticks;
}

std::vector<double> ticks_of(const Axis& axis, double length, double room) {
  if (axis.ticks.empty()) return round_ticks(axis, std::max(length / room, 3.0));
  std::vector<double> spaced;
  for (const double tick : axis.ticks) {
    if (spaced.empty() || (axis.share_of(tick) - axis.share_of(spaced.back())) * length >= room) {
      spaced.push_back(tick);
    }
  }
  return spaced;
}

}  // namespace

std::string number_label(double value) {
  if (value < 0) return "−" + number_label(-value);
  for (const auto& [unit, suffix] : {std::pair(1e9, 'G'), {1e6, 'M'}, {1e3, 'k'}}) {
    const bool round = value >= unit && value < 1e3 * unit && std::fmod(value, unit / 10) == 0;
    if (round && value >= 1e4) return fmt::format("{:g}{}", value / unit, suffix);
  }
  return fmt::format("{:.8g}", value);
}

void Axis::cover(double value) {
  if (!std::isfinite(value)) return;
  low = std::min(low, value);
  high = std::max(high, value);
}

Axis Axis::padded(double share) const {
  Axis wider = *this;
  if (low > high) wider.cover(1);
  if (logarithmic) {
    const double times = wider.low < wider.high ? std::pow(high / low, share) : 2;
    wider.low /= times;
    wider.cover(wider.high * times);
  } else {
    const double extra =
        wider.low < wider.high ? share * (high - low) : std::max(1.0, std::abs(wider.low) / 10);
    wider.cover(wider.low - extra);
    wider.cover(wider.high + extra);
  }
  return wider;
}

double Axis::share_of(double value) const {
  const auto scaled = [&](double x) { return logarithmic ? std::log(x) : x; };
  return std::clamp((scaled(value) - scaled(low)) / (scaled(high) - scaled(low)), 0.0, 1.0);
}

Point Frame::operator()(double x_value, double y_value) const {
  const double down = y.reversed ? y.share_of(y_value) : 1 - y.share_of(y_value);
  return {area.x + area.width * x.share_of(x_value), area.y + area.height * down};
}

void Frame::draw_grid(Canvas& canvas) const {
  const Pen pen{.colour = kFaint, .width = 0.4};
  for (const double tick : ticks_of(x, area.width, kRoomAcross)) {
    canvas.line({(*this)(tick, y.low), (*this)(tick, y.high)}, pen);
  }
  for (const double tick : ticks_of(y, area.height, kRoomUp)) {
    canvas.line({(*this)(x.low, tick), (*this)(x.high, tick)}, pen);
  }
}

void Frame::draw_axes(Canvas& canvas) const {
  canvas.box(area, kUnpainted, {});
  draw_bottom_axis(canvas);
  draw_left_axis(canvas);
}

void Frame::draw_bottom_axis(Canvas& canvas) const {
  const double bottom = area.br().y;
  for (const double tick : ticks_of(x, area.width, kRoomAcross)) {
    const double across = (*this)(tick, y.low).x;
    canvas.line({{across, bottom}, {across, bottom + kTickLength}});
    if (x.label.empty()) continue;
    canvas.text({across, bottom + 7}, number_label(tick),
                {.anchor = Lettering::kMiddle, .size = kTickFontSize});
  }
  if (x.label.empty()) return;
  canvas.text({area.x + area.width / 2, bottom + 16.5}, x.label, {.anchor = Lettering::kMiddle});
}

void Frame::draw_left_axis(Canvas& canvas) const {
  const Lettering numbers{.anchor = Lettering::kEnd, .size = kTickFontSize};
  double widest = 0;
  for (const double tick : ticks_of(y, area.height, kRoomUp)) {
    const double down = (*this)(x.low, tick).y;
    canvas.line({{area.x - kTickLength, down}, {area.x, down}});
    if (y.label.empty()) continue;
    canvas.text({area.x - kTickLength - 1.5, down}, number_label(tick), numbers);
    widest = std::max(widest, text_width(number_label(tick), numbers));
  }
  if (y.label.empty()) return;
  canvas.text(
      {std::max(area.x - (label_offset ? *label_offset : widest + 10), kFontSize), area.y + area.height / 2},
      y.label, {.anchor = Lettering::kMiddle, .upwards = true, .room = area.height + kBottomAxisRoom});
}

}  // namespace polyrope::cli
