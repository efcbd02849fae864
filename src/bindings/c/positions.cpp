// Conventions, sequences and angles.
#include <cstdio>

#include "bindings/c/handles.h"

namespace polyrope::c {
namespace {

std::optional<int> layer_of(std::int32_t layer) {
  return layer == POLYROPE_ANY_LAYER ? std::nullopt : std::optional(layer);
}

Coordinates coordinates_of(const polyrope_positions& given) {
  const std::optional<Index> stride =
      given.axis_stride == 0 ? std::nullopt : std::optional(given.axis_stride);
  if (given.type == POLYROPE_DEFAULT || given.type == POLYROPE_INT32)
    return position_ids(static_cast<const std::int32_t*>(given.data), given.axes, given.tokens, stride);
  if (given.type == POLYROPE_INT64)
    return position_ids(static_cast<const std::int64_t*>(given.data), given.axes, given.tokens, stride);
  require(given.type == POLYROPE_F64, "positions have the type {}, but must be int32, int64 or f64",
          given.type);
  require(given.axes > 0 && given.tokens >= 0 && (given.data || given.tokens == 0) && !stride,
          "f64 positions have {} tokens and {} axes, but need data, an axis and no stride", given.tokens,
          given.axes);
  return CoordinatesView(static_cast<const double*>(given.data), given.tokens, given.axes);
}

polyrope_status add(polyrope_sequence* sequence, const Segment& segment) {
  return guarded([&] { object_of(sequence, "sequence").add(segment); });
}

}  // namespace
}  // namespace polyrope::c

namespace c = polyrope::c;

polyrope_status polyrope_convention_load(const char* source, bool vision_encoder,
                                         polyrope_convention** convention) {
  const polyrope::Tower tower = vision_encoder ? polyrope::Tower::kVision : polyrope::Tower::kLanguage;
  return c::create(convention,
                   [&] { return polyrope::Convention::load(c::non_null(source, "source"), {tower}); });
}

polyrope_status polyrope_convention_from_json(const char* text, polyrope_convention** convention) {
  return c::create(convention, [&] { return polyrope::Convention::from_json(c::non_null(text, "text")); });
}

void polyrope_convention_free(polyrope_convention* convention) { delete convention; }

polyrope_status polyrope_convention_to_json(const polyrope_convention* convention, char* text,
                                            size_t capacity, size_t* length) {
  return c::guarded([&] {
    const std::span<char> room = c::array_of(text, capacity, "text");
    const std::string json = c::object_of(convention, "convention").to_json();
    *c::non_null(length, "length") = json.size();
    std::snprintf(room.data(), room.size(), "%s", json.c_str());
  });
}

polyrope_status polyrope_convention_set_sections(polyrope_convention* convention, const int32_t* pairs,
                                                 size_t count) {
  return c::guarded([&] {
    const std::span<const int> sections = c::array_of(pairs, count, "pairs");
    c::object_of(convention, "convention").set_sections({sections.begin(), sections.end()});
  });
}

polyrope_status polyrope_convention_axes(const polyrope_convention* convention, int64_t* axes) {
  return c::guarded(
      [&] { *c::non_null(axes, "axes") = std::ssize(c::object_of(convention, "convention").axes()); });
}

polyrope_status polyrope_convention_head_dim(const polyrope_convention* convention, int64_t* head_dim) {
  return c::guarded(
      [&] { *c::non_null(head_dim, "head_dim") = c::object_of(convention, "convention").rotary.head_dim; });
}

polyrope_status polyrope_sequence_create(const polyrope_convention* convention,
                                         polyrope_sequence** sequence) {
  return c::create(sequence, [&] { return polyrope::Sequence(c::object_of(convention, "convention")); });
}

void polyrope_sequence_free(polyrope_sequence* sequence) { delete sequence; }

polyrope_status polyrope_sequence_add_text(polyrope_sequence* sequence, int64_t tokens) {
  return c::add(sequence, polyrope::text(tokens));
}

polyrope_status polyrope_sequence_add_image(polyrope_sequence* sequence, int64_t rows, int64_t columns) {
  return c::add(sequence, polyrope::image({rows, columns}));
}

polyrope_status polyrope_sequence_add_video(polyrope_sequence* sequence, int64_t steps, int64_t rows,
                                            int64_t columns, double seconds_per_step) {
  return c::add(sequence, polyrope::video({rows, columns, steps}, seconds_per_step));
}

polyrope_status polyrope_sequence_add_tree(polyrope_sequence* sequence, const int64_t* parents,
                                           size_t count) {
  return c::guarded(
      [&] { c::object_of(sequence, "sequence").add_tree(c::array_of(parents, count, "parents")); });
}

polyrope_status polyrope_sequence_accept(polyrope_sequence* sequence, const int64_t* parents, size_t count,
                                         int64_t last) {
  return c::guarded(
      [&] { c::object_of(sequence, "sequence").accept(c::array_of(parents, count, "parents"), last); });
}

polyrope_status polyrope_sequence_truncate(polyrope_sequence* sequence, int64_t tokens) {
  return c::guarded([&] { c::object_of(sequence, "sequence").truncate(tokens); });
}

polyrope_status polyrope_sequence_tokens(const polyrope_sequence* sequence, int64_t* tokens) {
  return c::guarded([&] { *c::non_null(tokens, "tokens") = c::object_of(sequence, "sequence").tokens(); });
}

polyrope_status polyrope_sequence_cursor(const polyrope_sequence* sequence, double* cursor) {
  return c::guarded([&] { *c::non_null(cursor, "cursor") = c::object_of(sequence, "sequence").cursor(); });
}

polyrope_status polyrope_sequence_coordinates(const polyrope_sequence* sequence, const double** coordinates) {
  return c::guarded([&] {
    *c::non_null(coordinates, "coordinates") = c::object_of(sequence, "sequence").coordinates().data();
  });
}

polyrope_status polyrope_angles_create(polyrope_angles** angles) {
  return c::create(angles, [] { return polyrope::Angles(); });
}

void polyrope_angles_free(polyrope_angles* angles) { delete angles; }

polyrope_status polyrope_angles_from_sequence(polyrope_angles* angles, const polyrope_sequence* sequence,
                                              int64_t begin, int64_t end, int32_t layer) {
  return c::guarded([&] {
    c::object_of(sequence, "sequence")
        .angles({begin, end}, c::object_of(angles, "angles"), {c::layer_of(layer)});
  });
}

polyrope_status polyrope_angles_from_positions(polyrope_angles* angles, const polyrope_convention* convention,
                                               const polyrope_positions* positions, int32_t layer) {
  return c::guarded([&] {
    const polyrope_positions given = c::read(positions, "positions");
    const polyrope::TableOptions options{c::layer_of(layer),
                                         given.length == 0 ? std::nullopt : std::optional(given.length)};
    c::object_of(angles, "angles") =
        c::object_of(convention, "convention").angles(c::coordinates_of(given), options);
  });
}
