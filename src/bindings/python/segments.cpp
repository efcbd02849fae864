#include "base/require.h"
#include "bindings/python/bindings.h"
#include "polyrope/tower.h"

namespace polyrope::python {
namespace {

void bind_shapes(nb::module_& module) {
  nb::class_<Grid>(module, "Grid", "The tokens of an image or a video, after patch merging.")
      .def(nb::init<Index, Index, Index>(), nb::kw_only(), "rows"_a, "columns"_a, "steps"_a = 1)
      .def_ro("rows", &Grid::rows)
      .def_ro("columns", &Grid::columns)
      .def_ro("steps", &Grid::steps)
      .def("__repr__", [](const Grid& grid) {
        return fmt::format("Grid(rows={}, columns={}, steps={})", grid.rows, grid.columns, grid.steps);
      });

  nb::class_<TextBox>(module, "TextBox", "An element of a page. Its edges are fractions of the page's sides.")
      .def(nb::init<double, double, double, double, Index, int>(), "left"_a, "top"_a, "right"_a, "bottom"_a,
           nb::kw_only(), "tokens"_a = 1, "depth"_a = 0);

  nb::class_<Anchor>(module, "Anchor", "A screenshot's grid, and the cursor just before it was added.")
      .def(nb::init<Grid, double>(), "grid"_a, "cursor"_a);
}

void bind_vision_encoders(nb::module_& module) {
  module.def("patch_coordinates", &patch_coordinates, "tower"_a, "grid"_a, WithoutGil(),
             "The coordinates of the patches behind a grid, in the order that a vision encoder reads them.");
  module.def(
      "tower_windows",
      [](const Convention& encoder, const Grid& grid) {
        Windows windows = tower_windows(encoder.pictures, grid);
        return std::pair(std::move(windows.order), std::move(windows.boundaries));
      },
      "tower"_a, "grid"_a, "The grid's tokens window by window, and the windows' boundaries in patches.");
}

}  // namespace

void bind_segments(nb::module_& module) {
  bind_shapes(module);
  bind_vision_encoders(module);
  const nb::class_<Segment> segment(module, "Segment", "A run of tokens of one kind, for Sequence.add().");

  module.def("text", &text, "tokens"_a);
  module.def("audio", &audio, "tokens"_a);
  module.def("image", &image, "grid"_a);
  module.def("video", &video, "grid"_a, "seconds_per_step"_a, "audio_tokens"_a = 0,
             "A step is one temporal patch. With `audio_tokens`, the audio shares the video's timeline.");
  module.def("video_at", &video_at, "grid"_a, "seconds"_a, "A video with the time of each step.");
  module.def(
      "boxes",
      [](std::vector<TextBox> elements, const std::optional<Anchor>& screenshot) {
        return screenshot ? boxes(std::move(elements), *screenshot) : boxes(std::move(elements));
      },
      "elements"_a, "screenshot"_a = nb::none(), "A page's elements, on their own or over a screenshot.");
  module.def("placed", &placed, "coordinates"_a, "next"_a = nb::none(),
             "Tokens at your own coordinates. The cursor goes to `next`, or else past the largest of them.");
  module.def(
      "keep", &keep, "segment"_a, "kept"_a,
      "Only the tokens with these rising indices. They, and all that follows, keep their coordinates.");
  module.def("audio_slots", &audio_slots, "convention"_a, "video"_a,
             "The audio tokens of a video with audio, counted from the segment's start.");
}

}  // namespace polyrope::python
