#include <opencv2/imgproc.hpp>

#include "base/require.h"
#include "bindings/python/modalities/modalities.h"
#include "polyrope/overlay.h"
#include "polyrope/patches.h"

namespace polyrope::python {

cv::Mat bgr_of(const Pixels& pixels) {
  require(pixels.dtype() == nb::dtype<std::uint8_t>(), "an image must be of uint8, from 0 to 255");
  return copy_as_bgr(pixels);
}

RgbArray rgb_of(const cv::Mat& bgr) {
  auto rgb = std::make_unique<cv::Mat>();
  cv::cvtColor(bgr, *rgb, cv::COLOR_BGR2RGB);
  const nb::capsule owner(rgb.get(), [](void* image) noexcept { delete static_cast<cv::Mat*>(image); });
  return {rgb.release()->data,
          {static_cast<std::size_t>(bgr.rows), static_cast<std::size_t>(bgr.cols), 3},
          owner};
}

namespace {

void bind_image_files(nb::module_& module) {
  using Path = std::filesystem::path;
  const Index usual_limit = ReadImageOptions().max_pixels;

  module.def(
      "read_image",
      [](const Path& file, Index max_pixels, std::optional<Index> page) {
        return rgb_of(without_gil([&] { return read_image(file, {max_pixels, page}); }));
      },
      "file"_a, nb::kw_only(), "max_pixels"_a = usual_limit, "page"_a = nb::none(),
      "An image file's pixels in RGB, upright. Pages are counted from 1.");
  module.def(
      "read_images",
      [](const Path& file, Index max_pixels) {
        std::vector<RgbArray> pages;
        for (const cv::Mat& page : without_gil([&] { return read_images(file, {max_pixels}); }))
          pages.push_back(rgb_of(page));
        return pages;
      },
      "file"_a, nb::kw_only(), "max_pixels"_a = usual_limit, "Every page of a file, as of a scanned TIFF.");
  module.def(
      "decode_image",
      [](const nb::bytes& data, Index max_pixels, std::optional<Index> page) {
        const std::string_view bytes(data.c_str(), data.size());
        return rgb_of(without_gil([&] { return decode_image(bytes, {max_pixels, page}); }));
      },
      "data"_a, nb::kw_only(), "max_pixels"_a = usual_limit, "page"_a = nb::none(),
      "read_image() for a file's bytes.");
  module.def(
      "write_image",
      [](const Path& file, const Pixels& image) {
        without_gil([&, bgr = bgr_of(image)] { write_image(file, bgr); });
      },
      "file"_a, "image"_a, "Saves an image in the format that the file's name ends in.");
}

}  // namespace

void bind_images(nb::module_& module) {
  bind_image_files(module);

  nb::enum_<Filter>(module, "Filter").value("BICUBIC", Filter::kBicubic).value("LANCZOS", Filter::kLanczos);
  module.def(
      "resample",
      [](const Pixels& image, cv::Size size, Filter filter) {
        return rgb_of(without_gil([&, bgr = bgr_of(image)] { return resample(bgr, size, filter); }));
      },
      "image"_a, "size"_a, "filter"_a = Filter::kBicubic, "At another (width, height), as by Pillow 12.");

  nb::class_<Patches>(module, "Patches", "An image as a vision encoder reads it.")
      .def_ro("grid", &Patches::grid, "The tokens. Give it to polyrope.image().")
      .def_ro("size", &Patches::size, "Of the image or of one tile, after resizing.")
      .def_ro("values", &Patches::values, "transformers' pixel_values, one row a patch.")
      .def_ro("tiles", &Patches::tiles, "Across and down, if the model cuts images into tiles.");
  module.def(
      "to_patches",
      [](const Pixels& image, const Convention& convention) {
        return without_gil([&, bgr = bgr_of(image)] { return to_patches(bgr, convention); });
      },
      "image"_a, "convention"_a, "Resizes, normalises and cuts an image as the model's processor does.");
}

}  // namespace polyrope::python
