#include "polyrope/tiles.h"

#include <algorithm>

#include "base/require.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

/// MAX_IMAGE_SIZE in transformers' Idefics3 processor.
constexpr int kMaxTiledSide = 4096;

/// `size` with another long side, and the short one truncated and then raised to a multiple of `unit`.
/// The operations are in the processor's order, because their rounding decides the ties.
cv::Size with_long_side(cv::Size size, int long_side, int unit) {
  const double aspect = size.aspectRatio();
  const bool wide = size.width >= size.height;
  const auto exact = static_cast<int>(wide ? long_side / aspect : long_side * aspect);
  const int short_side = std::max((exact + unit - 1) / unit * unit, 1);
  return wide ? cv::Size(long_side, short_side) : cv::Size(short_side, long_side);
}

/// The processor resizes twice: to the long side, and then to whole tiles.
struct TilingSizes {
  cv::Size scaled;
  cv::Size stretched;
};

TilingSizes sizes_at(cv::Size original, int long_side, int tile) {
  cv::Size scaled = with_long_side(original, long_side, 2);
  if (long_side > kMaxTiledSide) scaled = with_long_side(scaled, kMaxTiledSide, 1);
  const int tiles = (std::max(scaled.width, scaled.height) + tile - 1) / tile;
  const cv::Size stretched = with_long_side(scaled, tiles * tile, tile);
  return {scaled, {std::max(stretched.width, tile), std::max(stretched.height, tile)}};
}

TilingSizes tiling_sizes(cv::Size original, const PictureSettings& settings,
                         std::optional<Index> max_pixels) {
  settings.validate();
  require(settings.sizing == Sizing::kTiles, "this model does not cut images into tiles");
  require(!original.empty(), "the image is {}x{}, but its sides must be positive", original.width,
          original.height);
  const int tile = settings.tile;
  const auto pixels = [&](cv::Size size) { return Index{size.width} * size.height + Index{tile} * tile; };
  int long_side = settings.longest_side;
  while (max_pixels && long_side > tile &&
         pixels(sizes_at(original, long_side, tile).stretched) > *max_pixels) {
    long_side = (long_side - 1) / tile * tile;
  }
  TilingSizes sizes = sizes_at(original, long_side, tile);
  if (!settings.split_into_tiles) sizes.stretched = {tile, tile};
  return sizes;
}

}  // namespace

cv::Size tile_counts(cv::Size original, const PictureSettings& settings, std::optional<Index> max_pixels) {
  const cv::Size counts = tiling_sizes(original, settings, max_pixels).stretched / settings.tile;
  return counts == cv::Size(1, 1) ? cv::Size() : counts;
}

Tiles cut_tiles(const cv::Mat& image, const PictureSettings& settings, std::optional<Index> max_pixels) {
  const cv::Mat bgr = to_bgr(image);
  const auto [scaled, stretched] = tiling_sizes(bgr.size(), settings, max_pixels);
  const cv::Mat whole = resample(resample(bgr, scaled, Filter::kLanczos), stretched, Filter::kLanczos);

  const int tile = settings.tile;
  Tiles tiles{.overview = resample(whole, {tile, tile}, Filter::kLanczos)};
  if (whole.size() == tiles.overview.size()) return tiles;
  for (int top = 0; top < whole.rows; top += tile) {
    std::vector<cv::Mat>& row = tiles.rows.emplace_back();
    for (int left = 0; left < whole.cols; left += tile) row.push_back(whole({left, top, tile, tile}));
  }
  return tiles;
}

}  // namespace polyrope
