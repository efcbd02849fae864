#pragma once

#include <optional>
#include <string>
#include <vector>

#include "polyrope/scaling.h"
#include "polyrope/table.h"

namespace polyrope {

/// In place of an axis name: pairs that do not rotate.
inline constexpr const char* kNoAxis = "none";

/// An axis and its share of the pairs.
struct Section {
  std::string axis;
  int pairs = 0;

  bool operator==(const Section&) const = default;
};

/// How pairs are assigned to the sections, from the fastest pair to the slowest.
enum class Order {
  kBlocked,      ///< t t t h h w w
  kInterleaved,  ///< t h w t h w t: an axis that has its share leaves its places to the others
  kSlowestLast,  ///< h w h w t t t: the last section is a block, and the others interleave
  kListed,       ///< as Rotary::pair_axes says
  kPerHead,      ///< sections count key heads, and each head gives all its pairs to one axis
};

/// How the pairs get their frequencies. A ladder is a geometric series of them, as inv_freq is.
enum class Ladder {
  kShared,     ///< pair k of n rotates at base^(-k/n), whatever its axis
  kPerAxis,    ///< each axis has a whole ladder of its own
  kStaggered,  ///< the sections take the frequencies of one ladder in turn, wherever their pairs lie
};

/// The channels of pair k of n.
enum class Pairing {
  kHalf,         ///< k and k + n: rotate_half, or "NeoX"
  kAdjacent,     ///< 2k and 2k + 1: "interleaved", or "GPT-J"
  kHalfPerAxis,  ///< as kHalf, within each block of a blocked split
};

/// Which channels rotate, how fast, and with which axis.
///
///     Rotary{.head_dim = 128, .base = 1e6, .sections = {{"t", 16}, {"h", 24}, {"w", 24}}}
struct Rotary {
  int head_dim = 128;
  double base = 10000;  ///< rope_theta
  /// The axis split (mrope_section). Empty: every pair follows the first axis.
  std::vector<Section> sections;
  Order order = Order::kBlocked;
  Ladder ladder = Ladder::kShared;
  Pairing pairing = Pairing::kHalf;
  /// How many channels rotate, from `first_channel` on. Unset: all the rest. 0: a layer without rotation.
  std::optional<int> width;
  int first_channel = 0;
  /// The columns of the coordinates. Empty: the axes in the order that they are first named, or just "t".
  std::vector<std::string> axes;
  /// With Order::kListed, the axis of each pair.
  std::vector<std::string> pair_axes;
  /// Radians per unit of a ladder's first frequency.
  double top_frequency = 1;
  /// In place of a split and a ladder, learned or mixed frequencies: a row for each of `axes`, laid out as
  /// RotaryTable::frequencies.
  std::vector<std::vector<double>> frequencies;
  QueryGain query_gain;

  int pairs() const { return width.value_or(head_dim - first_channel) / 2; }
  std::vector<std::string> axis_names() const;

  /// Replaces the axis split. The columns of the coordinates stay, unless a new axis is named.
  void split(std::vector<Section> new_sections, Order new_order = Order::kBlocked);

  /// Throws, naming the field, unless the fields agree with each other.
  void validate() const;
  RotaryTable table(const Scaling& scaling = {}, const Lengths& lengths = {}) const;

  bool operator==(const Rotary&) const = default;
};

}  // namespace polyrope
