#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "image/formats/formats.h"

namespace polyrope {

/// An image file or pipe whose headers have been read. Every error names the file.
class ImageFile {
 public:
  explicit ImageFile(std::filesystem::path file);
  ImageFile(const ImageFile&) = delete;
  ImageFile& operator=(const ImageFile&) = delete;

  Index pages() const { return std::ssize(pages_); }

  struct Upright {
    cv::Mat bgr;
    /// The EXIF orientation that was applied.
    int orientation = 1;
  };
  /// Decodes a page, counted from 1, or else the only one. A page can be read once.
  Upright read(std::optional<Index> page, Index max_pixels) const;
  /// Decodes every page. The limit is on all of them together.
  std::vector<cv::Mat> read_all(Index max_pixels) const;

 private:
  std::filesystem::path file_;
  std::optional<MappedFile> mapped_;
  std::string piped_;
  image_formats::Pages pages_;
};

}  // namespace polyrope
