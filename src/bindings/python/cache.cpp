#include "bindings/python/bindings.h"

namespace polyrope::python {

void bind_cache(nb::module_& module) {
  using Self = Guarded<KvCache>;

  const nb::class_<HeldLayer> layer(module, "CacheLayer", "One layer of a cache, for attend().");

  nb::class_<Self>(module, "KvCache", "The keys and values of one sequence, for all layers.")
      .def(
          "__init__",
          [](Self* self, const Convention* convention, Index heads, Index layers, Index value_dim,
             std::optional<Index> head_dim, Type type, bool latent, Index token_limit) {
            const CacheOptions options{
                layers,     heads, head_dim.value_or(convention ? convention->rotary.head_dim : 0),
                value_dim,  type,  latent,
                token_limit};
            new (self) Self(convention ? KvCache(*convention, options) : KvCache(options));
          },
          "convention"_a = nb::none(), nb::kw_only(), "heads"_a = 1, "layers"_a = 1, "value_dim"_a = 0,
          "head_dim"_a = nb::none(), "type"_a = Type::kF32, "latent"_a = false,
          "token_limit"_a = kDefaultTokenLimit,
          "`heads` are key heads. By default keys have the convention's width, and values that of keys.\n\n"
          "Without a convention it rotates nothing.")
      .def(
          "layer", [](std::shared_ptr<Self> self, Index index) { return HeldLayer{std::move(self), index}; },
          "index"_a, nb::sig("def layer(self, index: int) -> CacheLayer"))
      .def("__len__", locked(&KvCache::tokens))
      .def_prop_ro("nbytes", locked(&KvCache::bytes), "The pages' memory, those shared with a fork included.")
      .def(
          "sequence", [](Self& self) { return guard(locked(&KvCache::sequence)(self)); },
          "A copy of the cached tokens' sequence, to carry on from after an edit or a load.")
      .def(
          "fork", [](Self& self) { return guard(locked(&KvCache::fork)(self)); },
          "An independent cache with the same contents. The two share pages until one writes to them.")
      .def("truncate", locked(&KvCache::truncate), "tokens"_a,
           "Keeps the first `tokens` slots. This also abandons an unfinished forward pass.")
      .def("rewind", locked(&KvCache::rewind), "tokens"_a,
           "Truncates for prefix reuse. Returns False, and changes nothing, if an edit touched those tokens.")
      .def("remove", locked(&KvCache::remove), "slots"_a, "gap"_a = Gap::kKeep)
      .def(
          "prune", [](Self& self, const std::vector<Span>& spans) { locked (&KvCache::prune)(self, spans); },
          "spans"_a, "Removes many spans, given in order. All that is left keeps its coordinates.")
      .def("accept", &locked_accept<KvCache>, "parents"_a, "last"_a, kAcceptHelp)
      .def("shift", &locked_shift<KvCache>, "first"_a, "by"_a,
           "Adds `by`, one number an axis, to the coordinates from slot `first` on.")
      .def(
          "slide",
          [](Self& self, Index recent, Index sinks) { locked (&KvCache::slide)(self, {recent, sinks}); },
          "recent"_a, nb::kw_only(), "sinks"_a = 0,
          "Removes all between the first `sinks` slots and the latest `recent`, and closes the gap.")
      .def(
          "save",
          [](Self& self, const std::filesystem::path& file) {
            self.with([&](KvCache& cache) { cache.save(file); });
          },
          "file"_a, "Replaces `file` atomically.")
      .def_static(
          "load",
          [](const std::filesystem::path& file, const Convention* convention) {
            return guard(convention ? KvCache::load(file, *convention) : KvCache::load(file));
          },
          "file"_a, "convention"_a = nb::none(), WithoutGil(),
          "Refuses a file that is cut short, damaged or from another convention.");
}

}  // namespace polyrope::python
