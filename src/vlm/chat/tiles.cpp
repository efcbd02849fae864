#include "vlm/chat/tiles.h"

#include <algorithm>
#include <utility>

#include "polyrope/image.h"

namespace polyrope::vlm {
namespace {

/// The processor's own bound on a side.
constexpr int kMaxTiledSide = 4096;

/// `size` with another long side, and the short one truncated and then raised to a multiple of `unit`.
/// The order of the operations is the processor's, and decides the ties.
cv::Size with_long_side(cv::Size size, int long_side, int unit) {
  const double aspect = size.aspectRatio();
  const bool wide = size.width >= size.height;
  const auto exact = static_cast<int>(wide ? long_side / aspect : long_side * aspect);
  const int short_side = std::max((exact + unit - 1) / unit * unit, 1);
  return wide ? cv::Size(long_side, short_side) : cv::Size(short_side, long_side);
}

/// The sizes of the two resamplings: to the long side, then to whole tiles.
std::pair<cv::Size, cv::Size> tiling_sizes(cv::Size original, int long_side, int tile) {
  cv::Size scaled = with_long_side(original, long_side, 2);
  if (long_side > kMaxTiledSide) scaled = with_long_side(scaled, kMaxTiledSide, 1);
  const int tiles = (std::max(scaled.width, scaled.height) + tile - 1) / tile;
  const cv::Size stretched = with_long_side(scaled, tiles * tile, tile);
  return {scaled, {std::max(stretched.width, tile), std::max(stretched.height, tile)}};
}

}  // namespace

Tiles cut_tiles(const cv::Mat& image, const PictureSettings& settings, std::optional<Index> max_pixels) {
  const int tile = settings.tile;
  int long_side = settings.longest_side;
  while (max_pixels && long_side > tile &&
         tiling_sizes(image.size(), long_side, tile).second.area() + tile * tile > *max_pixels) {
    long_side = (long_side - 1) / tile * tile;
  }
  const auto [scaled, stretched] = tiling_sizes(image.size(), long_side, tile);
  const cv::Size square(tile, tile);
  const cv::Mat whole = resample(resample(image, scaled, Filter::kLanczos),
                                 settings.split_into_tiles ? stretched : square, Filter::kLanczos);

  Tiles tiles{.overview = resample(whole, square, Filter::kLanczos)};
  if (whole.size() == square) return tiles;
  for (int top = 0; top < whole.rows; top += tile) {
    std::vector<cv::Mat>& row = tiles.rows.emplace_back();
    for (int left = 0; left < whole.cols; left += tile) row.push_back(whole({left, top, tile, tile}));
  }
  return tiles;
}

}  // namespace polyrope::vlm
