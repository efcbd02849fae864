// Fits a convention to heads of another width.
#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "polyrope/convention.h"

namespace polyrope {
namespace {

int scaled(int count, double factor) { return static_cast<int>(std::lround(count * factor)); }

// What rounding leaves over goes to the largest section that has no equal, so that h and w stay alike.
void share_out(std::vector<Section>& sections, int old_pairs, int pairs) {
  const auto claim = [&](const Section& section) {
    return std::pair(section.pairs > 0 && std::ranges::count(sections, section.pairs, &Section::pairs) == 1,
                     section.pairs);
  };
  const auto flexible = std::ranges::max_element(sections, {}, claim) - sections.begin();
  // To the nearest pair or, if that leaves none, down.
  for (const double rounding : {0.5, 0.0}) {
    std::vector<Section> shares = sections;
    shares[flexible].pairs = 0;
    int left = pairs;
    for (Section& share : shares) {
      if (share.pairs > 0)
        share.pairs = std::max(1, static_cast<int>(1.0 * share.pairs * pairs / old_pairs + rounding));
      left -= share.pairs;
    }
    if (left <= 0) continue;
    shares[flexible].pairs = left;
    sections = std::move(shares);
    return;
  }
  fail("{} pairs are too few to keep the shares of {} sections", pairs, sections.size());
}

void fit(Rotary& rotary, const Scaling& scaling, double factor) {
  require(
      rotary.frequencies.empty() && rotary.pair_axes.empty() && scaling.short_factor.empty(),
      "a convention that lists a frequency, an axis or a factor for each pair fits only its own head_dim, {}",
      rotary.head_dim);
  const int old_pairs = rotary.pairs();
  rotary.head_dim = scaled(rotary.head_dim, factor);
  rotary.first_channel = scaled(rotary.first_channel, factor);
  if (rotary.width) {
    rotary.width = 2 * std::min(scaled(old_pairs, factor), (rotary.head_dim - rotary.first_channel) / 2);
  } else if (rotary.first_channel > 0) {  // the pairs end with the head
    rotary.first_channel = rotary.head_dim - 2 * std::min(scaled(old_pairs, factor), rotary.head_dim / 2);
  }
  if (!rotary.sections.empty() && rotary.order != Order::kPerHead && old_pairs > 0) {
    share_out(rotary.sections, old_pairs, rotary.pairs());
  }
}

}  // namespace

void Convention::set_head_dim(int head_dim) {
  validate();
  Rotary{.head_dim = head_dim, .width = 0}.validate();
  if (head_dim == rotary.head_dim) return;
  const double factor = 1.0 * head_dim / rotary.head_dim;
  Convention fitted = *this;
  fit(fitted.rotary, scaling, factor);
  for (LayerGroup& group : fitted.layer_groups) fit(group.rotary, group.scaling, factor);
  fitted.validate();
  *this = std::move(fitted);
}

}  // namespace polyrope
