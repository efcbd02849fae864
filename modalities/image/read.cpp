#include "image/read.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "base/descriptor.h"
#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "image/formats/formats.h"
#include "image/formats/pixels.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

using image_formats::Page;
using image_formats::Pages;

/// OpenCV and the formats' libraries count bytes and pixels in ints.
constexpr Index kMaxCount = std::numeric_limits<int>::max();

void require_file_size(Index bytes) {
  require(bytes <= kMaxCount, "the file has {} bytes, past the limit of {}", bytes, kMaxCount);
}

Pages pages_of(std::string_view bytes) {
  require_file_size(std::ssize(bytes));
  return image_formats::opener_for(bytes)(bytes);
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

/// Returns work(the pages of a file or a pipe), and names the file in any error.
template <class Work>
auto with_pages(const std::filesystem::path& file, const Work& work) {
  std::error_code unreadable;  // MappedFile reports it
  if (std::filesystem::is_fifo(file, unreadable)) {
    return naming_file(file, [&] { return work(pages_of(read_pipe(file))); });
  }
  const MappedFile mapped(file);
  return naming_file(file, [&] { return work(pages_of(mapped.text())); });
}

UprightImage decode_page(const Page& page, Index max_pixels) {
  const Index limit = std::min(max_pixels, kMaxCount);
  require(page.width > 0 && page.height > 0, "the image is damaged: it is {}x{}", page.width, page.height);
  require(page.width <= limit / page.height, "the image is {}x{}, past the limit of {} pixels", page.width,
          page.height, limit);
  try {
    const auto [pixels, orientation] = page.decode();
    return {image_formats::upright(to_bgr(pixels), orientation), orientation};
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
    fail("cannot decode the image: {}", error.err);
  }
}

UprightImage decode_chosen(const Pages& pages, const ReadImageOptions& options) {
  require(options.page || pages.size() == 1,
          "it has {} pages, but one image is needed here: choose a page, or save each as a file",
          pages.size());
  const Index page = options.page.value_or(1);
  require(1 <= page && page <= std::ssize(pages), "there is no page {}: the pages are 1 to {}", page,
          pages.size());
  return decode_page(pages[page - 1], options.max_pixels);
}

std::vector<cv::Mat> decode_all(const Pages& pages, const ReadImageOptions& options) {
  if (options.page || pages.size() == 1) return {decode_chosen(pages, options).bgr};
  double pixels = 0;
  for (const Page& page : pages) pixels += static_cast<double>(page.width) * page.height;
  require(pixels <= options.max_pixels, "its {} pages have {:.0f} pixels together, past the limit of {}",
          pages.size(), pixels, options.max_pixels);
  std::vector<cv::Mat> images;
  for (const Page& page : pages) images.push_back(decode_page(page, options.max_pixels).bgr);
  return images;
}

}  // namespace

cv::Mat decode_image(std::string_view bytes, const ReadImageOptions& options) {
  return decode_chosen(pages_of(bytes), options).bgr;
}

cv::Mat read_image(const std::filesystem::path& file, const ReadImageOptions& options) {
  return with_pages(file, [&](const Pages& pages) { return decode_chosen(pages, options).bgr; });
}

std::vector<cv::Mat> read_images(const std::filesystem::path& file, const ReadImageOptions& options) {
  return with_pages(file, [&](const Pages& pages) { return decode_all(pages, options); });
}

UprightImage read_scan(const std::filesystem::path& file, std::optional<Index> page) {
  return with_pages(file, [&](const Pages& pages) {
    return decode_chosen(pages, {.page = pages.size() > 1 ? page : std::nullopt});
  });
}

}  // namespace polyrope
