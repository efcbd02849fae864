#pragma once

#include <tiffio.h>

#include <opencv2/core/mat.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/types.h"

namespace polyrope::image_formats {

/// libtiff over a file in memory, at one directory at a time. A directory describes a page or a thumbnail.
class TiffFile {
 public:
  explicit TiffFile(std::string_view file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  TIFF* handle() const { return tiff_; }

  /// A tag of one number, or its default, or 0. Each tag has one right `Number`, as TIFFGetField(3) lists.
  template <class Number>
  Number tag(std::uint32_t name) const {
    Number value{};
    TIFFGetFieldDefaulted(tiff_, name, &value);
    return value;
  }

  /// Runs `call`, and throws libtiff's message if it returns false or if libtiff reports an error meanwhile.
  template <class Call>
  void check(const Call& call) {
    error_.clear();
    if (!call() || !error_.empty()) fail_with_error();
  }

  /// Moves to the next directory, or returns false at the last.
  bool next_directory();
  void go_to_directory(std::uint64_t offset);

  /// Throws if the tiles are far larger than the image, which would get round the limit on pixels.
  cv::Size image_size() const;

  /// The directory's samples, one matrix for each, however they are laid out in strips, tiles and planes.
  /// They are unsigned integers of up to 16 bits, or floats, which become CV_32F.
  std::vector<cv::Mat> read_planes();

 private:
  /// The size of a tile or a strip.
  cv::Size block_size() const;
  [[noreturn]] void fail_with_error() const;

  std::string_view file_;
  std::uint64_t position_ = 0;
  std::string error_;
  TIFF* tiff_ = nullptr;
};

}  // namespace polyrope::image_formats
