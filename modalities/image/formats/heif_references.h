#pragma once

#include <set>
#include <string>

#include "polyrope/types.h"

namespace polyrope::image_formats {

/// Removes the references of metadata and of tone maps from a HEIF file, in place. Since iOS 18, an iPhone's
/// metadata, depth map and alpha refer to an HDR tone map as well as to the image, and libheif before 1.18
/// refuses such a file.
///
/// Returns the items that are only parts of an image, which not every writer marks as hidden: a grid's tiles,
/// gain maps, thumbnails, alpha planes and depth maps.
std::set<Index> simplify_references(std::string& file);

}  // namespace polyrope::image_formats
