#pragma once

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "polyrope/convention.h"

namespace polyrope::cli {

/// One column of a rotary table.
struct PairRow {
  Index head = 0;
  Index pair = 0;
  ChannelPair channels;
  std::vector<std::string> axes;  // those that rotate it
  std::vector<double> frequencies;
  double frequency = 0;        // along the direction in which it rotates fastest
  bool full_rotation = false;  // whether it completes one within the trained length

  std::string axis() const { return axes.empty() ? kNoAxis : fmt::to_string(fmt::join(axes, "+")); }
  double wavelength() const { return 2 * std::numbers::pi / std::abs(frequency); }
};

std::vector<PairRow> pair_rows(const Convention& convention, const RotaryTable& table);

}  // namespace polyrope::cli
