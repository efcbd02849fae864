#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/layout.h"
#include "polyrope/pictures.h"

namespace polyrope {

struct SelectOptions {
  /// The share of the tokens to keep, rounded up. Those that no rule drops come first, the most detailed
  /// first. Default: just those.
  std::optional<double> keep;
  /// Drops a token whose pixels, with their neighbours, are of one colour.
  bool drop_flat = true;
  /// Drops a video's token whose pixels have not changed since they were last new.
  bool drop_repeats = true;
  /// Levels of 255 by which a channel may differ and still count as the same.
  int tolerance = 8;
  /// Drops a token that touches no element with text, with a click or without children.
  const Layout* layout = nullptr;

  /// Throws, naming the field, if a value is out of range.
  void validate() const;
};

/// The tokens worth reading, for keep(): at least one, in rising order. The frames are those that
/// cut_patches() takes, so they have their final size.
std::vector<Index> select_tokens(std::span<const cv::Mat> frames, const PictureSettings& settings,
                                 const SelectOptions& options = {});
/// The same for an image of any size, which is resized as to_patches() does it.
std::vector<Index> select_tokens(const cv::Mat& image, const PictureSettings& settings,
                                 const SelectOptions& options = {});

}  // namespace polyrope
