#include "bindings/python/options.h"

#include "base/require.h"

namespace polyrope::python {
namespace {

constexpr const char* kDenseMask = "the dense mask";

void bind_mask(nb::module_& module) {
  nb::class_<HeldMask>(module, "Mask", "Which keys each query sees. Masks count slots, except for a reach.")
      .def_static("none", [] { return HeldMask{Mask::none()}; })
      .def_static("causal", [] { return HeldMask{Mask::causal()}; })
      .def_static(
          "sliding", [](Index recent, Index sinks) { return HeldMask{Mask::sliding({recent, sinks})}; },
          "recent"_a, nb::kw_only(), "sinks"_a = 0,
          "Causal, and of those keys only the latest `recent` and the first `sinks`.")
      .def_static(
          "dense",
          [](const Tensor& seen) {
            const auto flags = Borrowed(seen, kDenseMask).flags();
            return HeldMask{Mask::dense(flags), seen, flags};
          },
          "seen"_a, "Any other pattern: borrows [query, key] booleans, true where the key is seen.")
      .def(
          "with_bidirectional",
          [](const HeldMask& self, std::vector<Span> spans) {
            return self.with(self.mask.with_bidirectional(std::move(spans)));
          },
          "spans"_a, "This mask, except that the tokens within each span also see each other.")
      .def(
          "with_segments",
          [](const HeldMask& self, std::vector<Index> boundaries) {
            return self.with(self.mask.with_segments(std::move(boundaries)));
          },
          "boundaries"_a, "This mask within each segment, and nothing across. Boundaries rise from 0.")
      .def(
          "with_tree",
          [](const HeldMask& self, const std::vector<Index>& parents) {
            return self.with(self.mask.with_tree(parents));
          },
          "parents"_a, "This mask, with the last slots a tree of drafts. A root's parent is -1.")
      .def(
          "with_reach",
          [](const HeldMask& self, std::vector<double> distances) {
            return self.with(self.mask.with_reach(std::move(distances)));
          },
          "distances"_a, "This mask, and only the keys within these distances of a query's coordinates.");
}

void bind_encodings(nb::module_& module) {
  nb::class_<HeldAlibi>(module, "Alibi", "Subtracts a head's slope x the distance from each score.")
      .def(
          "__init__",
          [](HeldAlibi* self, std::optional<std::vector<float>> slopes, bool over_coordinates) {
            new (self) HeldAlibi{over_coordinates ? Alibi::kCoordinates : Alibi::kSlots,
                                 std::move(slopes).value_or(std::vector<float>())};
          },
          nb::kw_only(), "slopes"_a = nb::none(), "over_coordinates"_a = false,
          "By default, the published slopes and the distance in slots.");

  nb::class_<RelativePositions>(module, "RelativePositions",
                                "Learned vectors for each distance, packed once.")
      .def_static(
          "shaw",
          [](const Tensor& keys, const std::optional<Tensor>& values) {
            return RelativePositions::shaw(Borrowed(keys, "keys").view(),
                                           values ? Borrowed(*values, "values").view() : View());
          },
          "keys"_a, "values"_a = nb::none(), "The tables have 2c + 1 tokens, for the offsets from -c to c.")
      .def_static(
          "transformer_xl",
          [](const Tensor& keys, const Tensor& u, const Tensor& v) {
            return RelativePositions::transformer_xl(Borrowed(keys, "keys").view(), Borrowed(u, "u").view(),
                                                     Borrowed(v, "v").view());
          },
          "keys"_a, "u"_a, "v"_a, "score = (q + u) k + (q + v) keys[distance], under a causal mask.");
}

}  // namespace

std::optional<Borrowed> HeldMask::borrow() const {
  if (!seen.is_valid()) return {};
  Borrowed now(seen, kDenseMask);
  require(now.flags().data() == flags.data() && now.flags().size() == flags.size(),
          "the dense mask's tensor has been resized or replaced: make the mask again");
  return now;
}

const Mask* Loans::mask(const Masks& masks, Index sequence, Index sequences, Index queries) {
  if (!masks) return nullptr;
  const auto* list = std::get_if<std::vector<SharedMask>>(&*masks);
  if (list)
    require(std::ssize(*list) == sequences, "there are {} masks for {} sequences", list->size(), sequences);
  const SharedMask& mask = list ? (*list)[sequence] : std::get<SharedMask>(*masks);
  if (!mask) return nullptr;
  if (std::optional<Borrowed> seen = mask->borrow()) {
    require(seen->size(0) == queries, "the dense mask has {} rows, but needs one for each of {} queries",
            seen->size(0), queries);
    held_.push_back(std::move(*seen));
  }
  return &mask->mask;
}

std::span<const float> Loans::key_bias(const Biases& biases, Index sequence, Index sequences) {
  if (!biases) return {};
  const auto* list = std::get_if<nb::list>(&*biases);
  if (!list) return floats(std::get<Tensor>(*biases), "key_bias");
  require(std::cmp_equal(list->size(), sequences), "there are {} key biases for {} sequences", list->size(),
          sequences);
  return floats(nb::object((*list)[sequence]), "key_bias");
}

std::span<const float> Loans::floats(nb::handle tensor, const char* name) {
  if (tensor.is_none()) return {};
  const std::span<const float> values = held_.emplace_back(tensor, name).list<float>();
  require(!values.empty(), "{} is empty: give None to leave it out", name);
  return values;
}

void bind_options(nb::module_& module) {
  nb::class_<HeldNorm>(module, "Norm",
                       "An RMS norm, for each head of the queries or keys. It copies its weights.")
      .def(nb::init<std::vector<float>, float>(), "weight"_a, "epsilon"_a = Norm().epsilon);
  bind_mask(module);
  bind_encodings(module);
}

}  // namespace polyrope::python
