#include <fmt/core.h>

#include "bindings/python/modalities/modalities.h"
#include "polyrope/transform.h"

namespace polyrope::python {

void bind_transforms(nb::module_& module) {
  nb::class_<Box>(module, "Box", "A rectangle by its edges. Pixel (0, 0) covers Box(0, 0, 1, 1).")
      .def(nb::init<double, double, double, double>(), "left"_a, "top"_a, "right"_a, "bottom"_a)
      .def_ro("left", &Box::left)
      .def_ro("top", &Box::top)
      .def_ro("right", &Box::right)
      .def_ro("bottom", &Box::bottom)
      .def_prop_ro("size", &Box::size)
      .def_prop_ro("centre", &Box::centre)
      .def("contains", &Box::contains, "point"_a)
      .def("__eq__", &Box::operator==, nb::is_operator(),
           nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__repr__", [](const Box& box) {
        return fmt::format("Box({}, {}, {}, {})", box.left, box.top, box.right, box.bottom);
      });

  nb::class_<Transform>(module, "Transform",
                        "An invertible map between a file, a screenshot, a grid or an answer.")
      .def(nb::init<>())
      .def_static("scroll", &Transform::scroll, "offset"_a,
                  "From a document to a window at this offset in it.")
      .def_static("resize", &Transform::resize, "source"_a, "target"_a,
                  "From one (width, height) to another.")
      .def_static("upright", &Transform::upright, "orientation"_a, "stored"_a,
                  "From an image as it is stored to the upright one, for an EXIF orientation of 1 to 8.")
      .def_static("to_grid", &Transform::to_grid, "image"_a, "grid"_a,
                  "From an image to its tokens: x counts columns and y rows.")
      .def("then", &Transform::then, "next"_a)
      .def("inverse", &Transform::inverse)
      .def("__call__", nb::overload_cast<const Box&>(&Transform::operator(), nb::const_), "box"_a)
      .def("__call__", nb::overload_cast<cv::Point2d>(&Transform::operator(), nb::const_), "point"_a);
}

}  // namespace polyrope::python
