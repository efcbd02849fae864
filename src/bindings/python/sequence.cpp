#include "bindings/python/bindings.h"

namespace polyrope::python {

void bind_sequence(nb::module_& module) {
  using Self = Guarded<Sequence>;

  nb::enum_<Gap>(module, "Gap", "What becomes of the positions of removed tokens.")
      .value("KEEP", Gap::kKeep, "Every other coordinate stays.")
      .value("CLOSE", Gap::kClose, "What follows gets the coordinates of the shortened prompt.");

  nb::class_<Self>(module, "Sequence",
                   "The coordinates of a run of tokens, and where the next segment starts.")
      .def(
          "__init__",
          [](Self* self, const Convention& convention, Index token_limit) {
            new (self) Self(Sequence(convention, {.token_limit = token_limit}));
          },
          "convention"_a, nb::kw_only(), "token_limit"_a = kDefaultTokenLimit)
      .def("add", locked(&Sequence::add), "segment"_a,
           "Places a segment at the cursor and returns its slots.")
      .def(
          "add_tree",
          [](Self& self, const std::vector<Index>& parents) {
            return locked(&Sequence::add_tree)(self, parents);
          },
          "parents"_a, "Adds a tree of draft tokens, each placed as text after its parent. A root has -1.")
      .def("accept", &locked_accept<Sequence>, "parents"_a, "last"_a, kAcceptHelp)
      .def("__len__", locked(&Sequence::tokens))
      .def_prop_ro("convention", locked(&Sequence::convention), nb::rv_policy::move)
      .def_prop_rw("cursor", locked(&Sequence::cursor), locked(&Sequence::set_cursor),
                   "Where the next text token goes.")
      .def_prop_ro(
          "coordinates",
          [](Self& self) {
            return self.with([](Sequence& sequence) { return Coordinates(sequence.coordinates()); });
          },
          nb::rv_policy::move, "A copy, as [token, axis].")
      .def(
          "angles",
          [](Self& self, std::optional<Span> slots, std::optional<int> layer) {
            return self.with([&](Sequence& sequence) {
              return sequence.angles(slots.value_or(Span{0, sequence.tokens()}), {.layer = layer});
            });
          },
          "slots"_a = nb::none(), nb::kw_only(), "layer"_a = nb::none(),
          "Of these slots, or of all. `layer` is needed where layers differ.")
      .def("copy", [](Self& self) { return self.with(guard<Sequence>); })
      .def("truncate", locked(&Sequence::truncate), "tokens"_a,
           "Keeps the first `tokens`. The cursor goes back to where it was then.")
      .def("remove", locked(&Sequence::remove), "slots"_a, "gap"_a = Gap::kKeep)
      .def(
          "prune",
          [](Self& self, const std::vector<Span>& spans) {
            self.with([&](Sequence& sequence) { sequence.prune(spans); });
          },
          "spans"_a, "Removes many spans, given in order. All that is left keeps its coordinates.")
      .def("shift", &locked_shift<Sequence>, "first"_a, "by"_a,
           "Moves the tokens from slot `first` on, by one amount for each axis.");
}

}  // namespace polyrope::python
