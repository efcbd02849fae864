#pragma once

#include <map>
#include <opencv2/core/mat.hpp>
#include <span>
#include <string>
#include <vector>

#include "image/formats/heif_boxes.h"

namespace polyrope::image_formats {

/// The crops, rotations and mirrorings of a HEIF file's images: its clap, irot and imir properties.
///
/// libheif 1.15 cannot mirror more than 8 bits, and leaves alpha unrotated in files from libavif 0.11. It can
/// neither list the transforms nor skip those of alpha. So they are taken out of the file and applied here.
class HeifTransforms {
 public:
  /// Detaches the transforms from their images in `file`, which must outlive this.
  explicit HeifTransforms(std::string& file);

  /// Applies the transforms of the image with this item id, in the file's order.
  cv::Mat apply(Index item, cv::Mat image) const;

 private:
  /// `ipma` is the box that lists each item's properties.
  void take_transforms(std::span<char> ipma, const std::vector<HeifBox>& properties);

  std::map<Index, std::vector<HeifBox>> transforms_;
};

}  // namespace polyrope::image_formats
