#include "vlm/layers/packed_images.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "polyrope/patches.h"

namespace polyrope::vlm {

PackedImages::PackedImages(std::span<const Picture* const> images, const Convention& encoder)
    : windows{.boundaries = {0}} {
  const bool grouped =
      std::ranges::any_of(images, [](const Picture* image) { return !image->groups.empty(); });
  for (const Picture* image : images) {
    const Grid grid = grid_of(image->frames[0].size(), encoder.pictures);
    Windows own = tower_windows(encoder.pictures, grid);
    const Span tokens = moved({0, grid.tokens()}, std::ssize(windows.order));
    const Span patches = moved({0, own.boundaries.back()}, windows.boundaries.back());
    for (const Index token : own.order) windows.order.push_back(tokens.begin + token);
    for (const Index end : std::span(own.boundaries).subspan(1))
      windows.boundaries.push_back(patches.begin + end);
    for (Index patch = 0; grouped && patch < patches.size(); ++patch)
      groups.push_back(patches.begin + (image->groups.empty() ? patch : image->groups[patch]));
    coordinates.conservativeResize(patches.end, std::ssize(encoder.axes()));
    coordinates.bottomRows(patches.size()) = gather_tokens(patch_coordinates(encoder, grid), own.order);
    parts.push_back({std::move(own.order), tokens, patches, std::ssize(windows.boundaries) - 1});
  }
}

}  // namespace polyrope::vlm
