#pragma once

#include <cmath>
#include <vector>

#include "polyrope/sequence.h"

namespace polyrope::testing {

/// Weighted sums of a convention's coordinates, frequencies, pairs and image settings: a change to any shows.
inline std::vector<double> digest_of(const Convention& convention) {
  const auto sum = [](const auto& values) {
    double total = 0, weight = 1;
    for (const double value : values) total += value * std::sqrt(++weight);
    return total;
  };
  Sequence prompt(convention);
  const bool circle = convention.placement.video.rule == Rule::kCircle;
  const Index audio_tokens = convention.placement.sound == Sound::kRefused ? 0 : 90;
  for (const Segment& segment :
       {text(2), image({2, 3}), video({3, 2, circle ? 1 : 4}, 0.9, audio_tokens), text(1)})
    prompt.add(segment);
  if (convention.name == "layout") prompt.add(boxes({{0.1, 0.2, 0.5, 0.9}}));
  const PictureSettings& images = convention.pictures;
  std::vector<double> digest = {
      sum(prompt.coordinates().reshaped()), sum(images.mean) + 2 * sum(images.std),
      sum(std::vector<Index>{static_cast<Index>(images.sizing), images.patch, images.merge,
                             images.temporal_patch, images.image_pixels.min, images.image_pixels.max,
                             images.video_pixels.min, images.video_pixels.max, images.video_pixels_total,
                             images.window, images.tile, images.longest_side, images.split_into_tiles})};
  for (const int layer : {0, 3, 5}) {
    const RotaryTable table = convention.table({.layer = layer, .length = 3 * convention.trained_length});
    std::vector<double> rest = {table.gain, table.query_gain.beta, table.query_gain.period,
                                table.query_gain.offset};
    for (const ChannelPair pair : table.pairs) rest.push_back(pair.first + 0.5 * pair.second);
    digest.push_back(sum(table.frequencies.reshaped()));
    digest.push_back(sum(rest));
  }
  return digest;
}

}  // namespace polyrope::testing
