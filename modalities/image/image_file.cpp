#include "image/image_file.h"

#include <algorithm>
#include <fstream>
#include <limits>

#include "base/descriptor.h"
#include "base/naming_file.h"
#include "image/formats/pixels.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

void require_file_size(Index bytes) {
  constexpr Index kMaxBytes = std::numeric_limits<int>::max();
  require(bytes <= kMaxBytes, "the file has {} bytes, past the limit of {}", bytes, kMaxBytes);
}

/// Reads to the end, but stops early at what is no image or is too long.
std::string read_pipe(const std::filesystem::path& pipe) {
  constexpr Index kChunkBytes = 1 << 16;
  static_assert(kChunkBytes >= image_formats::kSignatureBytes);
  std::ifstream in(pipe, std::ios::binary);
  require(in.is_open(), "cannot read the pipe: {}", system_cause());
  std::string bytes, chunk(kChunkBytes, '\0');
  while (in.read(chunk.data(), kChunkBytes).gcount() > 0) {
    require_file_size(std::ssize(bytes) + in.gcount());
    bytes.append(chunk, 0, in.gcount());
    image_formats::opener_for(bytes);
  }
  require(!in.bad(), "cannot read the pipe: {}", system_cause());
  require(!bytes.empty(), "nothing came through the pipe");
  return bytes;
}

}  // namespace

ImageFile::ImageFile(std::filesystem::path file) : file_(std::move(file)) {
  std::error_code unreadable;  // MappedFile reports it
  if (!std::filesystem::is_fifo(file_, unreadable)) mapped_.emplace(file_);
  naming_file(file_, [&] {
    if (!mapped_) piped_ = read_pipe(file_);
    const std::string_view bytes = mapped_ ? mapped_->text() : piped_;
    require_file_size(std::ssize(bytes));
    pages_ = image_formats::opener_for(bytes)(bytes);
  });
}

ImageFile::Upright ImageFile::read(std::optional<Index> page, Index max_pixels) const {
  return naming_file(file_, [&]() -> Upright {
    require(page || pages() == 1, "it has {} pages, but one image is needed here: save each page as a file", pages());
    require(!page || (1 <= *page && *page <= pages()), "there is no page {}: the last is {}", page.value_or(1), pages());
    const image_formats::Page& chosen = pages_[page.value_or(1) - 1];
    require(chosen.width > 0 && chosen.height > 0, "the image is damaged: it is {}x{}", chosen.width, chosen.height);
    const Index limit = std::min<Index>(max_pixels, std::numeric_limits<int>::max());
    require(chosen.width <= limit / chosen.height, "the image is {}x{}, past the limit of {} pixels", chosen.width,
            chosen.height, limit);
    try {
      const auto [pixels, orientation] = chosen.decode();
      return {image_formats::upright(to_bgr(pixels), orientation), orientation};
    } catch (const cv::Exception& error) {
      if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
      fail("cannot decode the image: {}", error.err);
    }
  });
}

std::vector<cv::Mat> ImageFile::read_all(Index max_pixels) const {
  double pixels = 0;
  for (const image_formats::Page& page : pages_) pixels += static_cast<double>(page.width) * page.height;
  require(pages() == 1 || pixels <= max_pixels, "{}: its {} pages have {} pixels together, past the limit of {}",
          file_.string(), pages(), pixels, max_pixels);
  std::vector<cv::Mat> images;
  for (Index page = 1; page <= pages(); ++page) images.push_back(read(page, max_pixels).bgr);
  return images;
}

cv::Mat read_image(const std::filesystem::path& file, const ReadImageOptions& options) {
  return ImageFile(file).read(options.page, options.max_pixels).bgr;
}

std::vector<cv::Mat> read_images(const std::filesystem::path& file, const ReadImageOptions& options) {
  return options.page ? std::vector{read_image(file, options)} : ImageFile(file).read_all(options.max_pixels);
}

}  // namespace polyrope
