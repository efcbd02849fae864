// Conventions and angles. Python cannot change either, so threads may share them.
#include "base/require.h"
#include "bindings/python/bindings.h"
#include "conventions/scores.h"

namespace polyrope::python {
namespace {

Convention load_convention(nb::handle source, Tower tower) {
  if (nb::hasattr(source, "to_json_string")) {
    const nb::object text = source.attr("to_json_string")("use_diff"_a = false);
    return Convention::from_json(nb::cast<std::string>(text), {.tower = tower});
  }
  const auto path =
      nb::cast<std::filesystem::path>(nb::module_::import_("polyrope._sources").attr("locate")(source));
  const ReleasedGil released;
  return Convention::load(path, {.tower = tower});
}

void bind_angles(nb::module_& module) {
  nb::class_<RotaryTable>(module, "RotaryTable", "angles = coordinates @ frequencies, with scaling applied.")
      .def_ro("frequencies", &RotaryTable::frequencies, "inv_freq, in radians per unit, as [axis, pair].")
      .def_ro("gain", &RotaryTable::gain, "Multiplies the rotated channels of queries and keys.")
      .def_prop_ro(
          "score_gain", [](const RotaryTable& table) { return table.scores.gain; },
          "This layer's factor on the default softmax scale.")
      .def_prop_ro(
          "pairs",
          [](const RotaryTable& table) {
            std::vector<std::pair<int, int>> pairs;
            pairs.reserve(table.pairs.size());
            for (const ChannelPair pair : table.pairs) pairs.emplace_back(pair.first, pair.second);
            return pairs;
          },
          "The two channels of each pair.")
      .def(
          "with_frequencies",
          [](RotaryTable table, const Eigen::MatrixXd& frequencies) {
            table.frequencies = frequencies;
            table.validate();
            return table;
          },
          "frequencies"_a, "A copy with other frequencies, as [axis, pair].");

  nb::class_<Angles>(module, "Angles", "The cosines and sines of a run of tokens. Share them between layers.")
      .def(
          "__init__",
          [](Angles* self, const RotaryTable& table, const Coordinates& coordinates) {
            new (self) Angles(std::make_shared<RotaryTable>(table), coordinates);
          },
          "table"_a, "coordinates"_a, "For a table of your own and [token, axis] coordinates.")
      .def("__len__", &Angles::tokens)
      .def_prop_ro(
          "coordinates", [](const Angles& angles) { return Coordinates(angles.coordinates()); },
          nb::rv_policy::move, "A copy, as [token, axis].");
}

}  // namespace

void bind_conventions(nb::module_& module) {
  bind_angles(module);
  nb::enum_<Tower>(module, "Tower").value("LANGUAGE", Tower::kLanguage).value("VISION", Tower::kVision);

  nb::class_<Convention>(module, "Convention", "All that a model does with positions.")
      .def_static("load", &load_convention, "source"_a, nb::kw_only(), "tower"_a = Tower::kLanguage,
                  "Reads a preset's name, a convention's own JSON file, a config.json, a checkpoint folder, "
                  "a Hugging "
                  "Face id or a transformers config.")
      .def_static("presets", &Convention::presets)
      .def_static(
          "from_json", [](std::string_view text) { return Convention::from_json(text); }, "text"_a)
      .def("to_json", &Convention::to_json)
      .def(
          "with_sections",
          [](Convention convention, const std::vector<int>& pairs) {
            convention.set_sections(pairs);
            const std::optional<std::string> warning = convention.sections_warning();
            if (warning && PyErr_WarnEx(PyExc_UserWarning, warning->c_str(), 1) != 0)
              throw nb::python_error();
            return convention;
          },
          "pairs"_a,
          "A copy with other pair counts for its sections. Warns if mrope_section cannot express them.")
      .def(
          "with_head_dim",
          [](Convention convention, int head_dim) {
            convention.set_head_dim(head_dim);
            return convention;
          },
          "head_dim"_a, "A copy for heads of another width, in which each axis keeps its share of the pairs.")
      .def("sections_warning", &Convention::sections_warning,
           "If mrope_section cannot express the axis split, says what transformers would do with these "
           "numbers.")
      .def(
          "with_scaling",
          [](Convention convention, std::string_view scaling) {
            replace_scaling(convention, Scaling::parse(scaling));
            convention.validate();
            return convention;
          },
          "scaling"_a, "A copy with another context extension, such as 'yarn:factor=4,axis=t'.")
      .def_ro("name", &Convention::name)
      .def_ro("trained_length", &Convention::trained_length, "In positions; 0 if unknown.")
      .def_ro("layer_count", &Convention::layer_count, "0 if unknown.")
      .def_ro("score_gain", &Convention::score_gain, "attend() multiplies its default scale by this.")
      .def_ro("score_cap", &Convention::score_cap,
              "attn_logit_softcapping, which attend() applies; 0 if there is none.")
      .def_ro("unsupported_scores", &Convention::unsupported_scores,
              "What else the model does to scores, which attend() refuses.")
      .def_prop_ro("layers_differ", &Convention::layers_differ, "Whether angles need a layer.")
      .def_prop_ro("head_dim", [](const Convention& convention) { return convention.rotary.head_dim; })
      .def_prop_ro("axes", &Convention::axes, "The names of the columns of the coordinates.")
      .def(
          "table",
          [](const Convention& convention, std::optional<int> layer, std::optional<double> length) {
            return convention.table({.layer = layer, .length = length});
          },
          nb::kw_only(), "layer"_a = nb::none(), "length"_a = nb::none())
      .def(
          "angles",
          [](const Convention& convention, const Coordinates& coordinates, std::optional<int> layer,
             std::optional<double> length) {
            return convention.angles(coordinates, {.layer = layer, .length = length});
          },
          "coordinates"_a, nb::kw_only(), "layer"_a = nb::none(), "length"_a = nb::none(), WithoutGil(),
          "For your own [token, axis] coordinates. `length` is for the scalings that depend on it.")
      .def("warning_at", &Convention::warning_at, "length"_a,
           "A warning if `length` is more than the tiered scaling can serve without fine-tuning.")
      .def("__eq__", &Convention::operator==, nb::is_operator(),
           nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", &Convention::fingerprint)
      .def("__repr__", [](const Convention& self) { return fmt::format("<Convention {}>", self.name); })
      .def("__getstate__", &Convention::to_json)
      .def("__setstate__", [](Convention& self, std::string_view text) {
        new (&self) Convention(Convention::from_json(text));
      });
}

}  // namespace polyrope::python
