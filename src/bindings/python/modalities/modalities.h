// What the files of the module polyrope.modalities share.
#pragma once

#include <nanobind/stl/function.h>

#include <opencv2/core/mat.hpp>

#include "bindings/python/pixels.h"

namespace polyrope::python {

using RgbArray = nb::ndarray<nb::numpy, std::uint8_t, nb::shape<-1, -1, 3>>;

/// Both copy, and need the GIL.
cv::Mat bgr_of(const Pixels& pixels);
RgbArray rgb_of(const cv::Mat& bgr);

void bind_images(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_layouts(nb::module_& module);
void bind_layout_prompts(nb::module_& module);

}  // namespace polyrope::python

namespace nanobind::detail {

/// OpenCV's points and sizes are tuples: (x, y) and (width, height).
template <class T, class Number>
struct CvPairCaster {
  using Pair = std::pair<Number, Number>;
  using Caster = make_caster<Pair>;
  NB_TYPE_CASTER(T, Caster::Name)

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    Caster caster;
    if (!caster.from_python(source, flags, cleanup)) return false;
    value = std::make_from_tuple<T>(caster.operator Pair());
    return true;
  }

  static handle from_cpp(const T& both, rv_policy policy, cleanup_list* cleanup) noexcept {
    const auto& [first, second] = both;
    return Caster::from_cpp(Pair(first, second), policy, cleanup);
  }
};

template <class Number>
struct type_caster<cv::Point_<Number>> : CvPairCaster<cv::Point_<Number>, Number> {};

template <class Number>
struct type_caster<cv::Size_<Number>> : CvPairCaster<cv::Size_<Number>, Number> {};

}  // namespace nanobind::detail
