#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <opencv2/imgproc.hpp>
#include <span>

#include "base/require.h"
#include "image/formats/formats.h"
#include "image/formats/metadata.h"
#include "image/formats/pixels.h"
#include "image/formats/tiff_file.h"

namespace polyrope::image_formats {
namespace {

[[noreturn]] void refuse_tiff(std::string_view variant) {
  fail("a TIFF image {} is not supported: save it as RGB or grey, in 8 or 16 bits", variant);
}

/// How many of a pixel's samples give its colour. Any others are "extra samples", such as alpha.
int colour_samples(const TiffFile& tiff, int photometric) {
  switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_PALETTE:
      return 1;
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_YCBCR:
      return 3;
    case PHOTOMETRIC_SEPARATED:
      if (tiff.tag<std::uint16_t>(TIFFTAG_INKSET) != INKSET_CMYK) refuse_tiff("in other inks than CMYK");
      return 4;
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
      refuse_tiff("in Lab colour");
    case PHOTOMETRIC_LOGL:
    case PHOTOMETRIC_LOGLUV:
      refuse_tiff("in LogLuv colour");
    default:
      refuse_tiff(fmt::format("with the photometric interpretation {}", photometric));
  }
}

/// What the sample after the colours holds, as one of libtiff's EXTRASAMPLE values.
int first_extra_sample(const TiffFile& tiff, int colours) {
  if (tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == colours) return EXTRASAMPLE_UNSPECIFIED;
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff.handle(), TIFFTAG_EXTRASAMPLES, &count, &kinds) != 0 && count > 0) return kinds[0];
  return colours == 3 ? EXTRASAMPLE_UNASSALPHA
                      : EXTRASAMPLE_UNSPECIFIED;  // OpenCV writes RGBA without the tag
}

/// Refuses, by name, each way of storing samples that would not come out right.
void require_known_samples(const TiffFile& tiff, int colours, bool has_alpha) {
  constexpr int kMaxSamples = 8;
  const int samples = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const int bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  // Beside RGB or CMYK an unnamed sample is padding or a mask. Beside grey it is a band that would be lost.
  if (samples < colours || samples > kMaxSamples || (colours == 1 && samples > (has_alpha ? 2 : 1))) {
    refuse_tiff(fmt::format("of {} bands", samples));
  }
  switch (tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT)) {
    case SAMPLEFORMAT_UINT:
    case SAMPLEFORMAT_VOID:
      if (bits < 1 || bits > 16) refuse_tiff(fmt::format("of {}-bit integers", bits));
      break;
    case SAMPLEFORMAT_IEEEFP:
      if (bits != 16 && bits != 32 && bits != 64) refuse_tiff(fmt::format("of {}-bit floats", bits));
      break;
    case SAMPLEFORMAT_INT:
      refuse_tiff("of signed integers");
    default:
      refuse_tiff("of complex numbers");
  }
  if (const auto slices = tiff.tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH); slices > 1) {
    refuse_tiff(fmt::format("that is a volume of {} frames", slices));
  }
}

cv::Mat plane_in_8_bits(cv::Mat plane, int bits) {
  const bool is_float = plane.depth() == CV_32F;
  if (is_float && !in_unit_range(plane)) refuse_tiff("of floats outside 0 to 1");
  plane.convertTo(plane, CV_8U, is_float ? 255 : 255.0 / ((1 << bits) - 1));
  return plane;
}

/// The blue, green and red planes of a palette's indices.
std::vector<cv::Mat> palette_planes(const TiffFile& tiff, const cv::Mat& indices, int bits) {
  std::uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
  if (bits > 8 || TIFFGetField(tiff.handle(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
    refuse_tiff(fmt::format("with a palette of {} bits", bits));
  }
  const std::size_t count = 1U << bits;
  const std::array maps{std::span(blue, count), std::span(green, count), std::span(red, count)};
  // A palette has 16-bit levels, but old writers stored 8-bit ones.
  const bool wide = std::ranges::any_of(maps, [](auto map) { return std::ranges::max(map) > 255; });
  std::vector<cv::Mat> planes;
  for (const auto map : maps) {
    cv::Mat1b levels = cv::Mat1b::zeros(1, 256);
    std::ranges::transform(map, levels[0], [&](int level) { return wide ? level >> 8 : level; });
    planes.push_back(look_up(indices, levels));
  }
  return planes;
}

/// libtiff converts YCbCr itself. Asking for the file's own orientation keeps it from flipping the pixels.
cv::Mat ycbcr_pixels(TiffFile& tiff) {
  static_assert(std::endian::native == std::endian::little, "libtiff packs red into a word's lowest byte");
  cv::Mat pixels(tiff.image_size(), CV_8UC4);
  tiff.check([&] {
    return TIFFReadRGBAImageOriented(tiff.handle(), pixels.cols, pixels.rows, pixels.ptr<std::uint32_t>(),
                                     tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION), 1) != 0;
  });
  cv::cvtColor(pixels, pixels, cv::COLOR_RGBA2BGR);
  return pixels;
}

cv::Mat tiff_pixels(TiffFile& tiff) {
  const int photometric = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
  const int colours = colour_samples(tiff, photometric);
  const int extra = first_extra_sample(tiff, colours);
  const bool has_alpha = extra == EXTRASAMPLE_ASSOCALPHA || extra == EXTRASAMPLE_UNASSALPHA;
  require_known_samples(tiff, colours, has_alpha);
  if (photometric == PHOTOMETRIC_YCBCR) return ycbcr_pixels(tiff);

  const int bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const bool is_ink = photometric == PHOTOMETRIC_MINISWHITE || photometric == PHOTOMETRIC_SEPARATED;
  const std::vector<cv::Mat> stored = tiff.read_planes();
  const auto plane = [&](int sample) -> cv::Mat {
    const cv::Mat levels = plane_in_8_bits(stored[sample], bits);
    return is_ink && sample < colours ? cv::Mat(~levels) : levels;
  };

  std::vector<cv::Mat> bgra;
  if (photometric == PHOTOMETRIC_PALETTE) {
    bgra = palette_planes(tiff, stored[0], bits);
  } else if (photometric == PHOTOMETRIC_SEPARATED) {
    cv::split(inverted_cmyk_to_bgr(std::array{plane(0), plane(1), plane(2), plane(3)}), bgra);
  } else {
    bgra = colours == 3 ? std::vector{plane(2), plane(1), plane(0)} : std::vector(3, plane(0));
  }
  // Ink that is premultiplied by alpha has been blended onto white already.
  const bool premultiplied = extra == EXTRASAMPLE_ASSOCALPHA;
  if (has_alpha && !(premultiplied && is_ink)) bgra.push_back(plane(colours));

  cv::Mat pixels;
  cv::merge(bgra, pixels);
  return premultiplied && pixels.channels() == 4 ? premultiplied_to_bgr(pixels) : pixels;
}

int tiff_orientation(const TiffFile& tiff) {
  std::uint16_t stated = 0;
  if (TIFFGetField(tiff.handle(), TIFFTAG_ORIENTATION, &stated) != 0)
    return stated;  // libtiff has checked it
  std::uint32_t size = 0;
  const char* xmp = nullptr;
  TIFFGetField(tiff.handle(), TIFFTAG_XMLPACKET, &size, &xmp);
  return orientation_of({}, {xmp, size});
}

Page current_page(const std::shared_ptr<TiffFile>& tiff) {
  const auto decode = [tiff, offset = TIFFCurrentDirOffset(tiff->handle())] {
    tiff->go_to_directory(offset);
    // OCR programs apply a TIFF's orientation, unlike a JPEG's, so the upright pixels count as the stored
    // ones.
    return StoredImage{upright(tiff_pixels(*tiff), tiff_orientation(*tiff))};
  };
  return {tiff->tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), tiff->tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
          decode};
}

}  // namespace

Pages open_tiff(std::string_view file) {
  const auto tiff = std::make_shared<TiffFile>(file);
  std::uint16_t children = 0;
  const std::uint64_t* offsets = nullptr;
  TIFFGetField(tiff->handle(), TIFFTAG_SUBIFD, &children, &offsets);

  Pages pages, reductions;  // thumbnails, a pyramid's smaller levels, and masks
  do {
    const bool reduced =
        (tiff->tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
    add_page(reduced ? reductions : pages, current_page(tiff));
  } while (tiff->next_directory());
  if (!pages.empty()) return pages;

  require(
      children == 0,
      "this TIFF shows only a thumbnail, as a camera's raw file (DNG, NEF) does: export the image as a JPEG");
  return reductions;
}

}  // namespace polyrope::image_formats
