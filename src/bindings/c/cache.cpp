#include <list>

#include "bindings/c/arguments.h"

namespace polyrope::c {
namespace {

CacheOptions cache_options_of(const polyrope_cache_options& given) {
  return {.layers = given.layers == 0 ? 1 : given.layers,
          .heads = given.heads == 0 ? 1 : given.heads,
          .head_dim = given.head_dim,
          .value_dim = given.value_dim,
          .type = type_of(given.type, "the cache").value_or(Type::kF32),
          .latent = given.latent,
          .token_limit = given.token_limit == 0 ? kDefaultTokenLimit : given.token_limit};
}

}  // namespace
}  // namespace polyrope::c

namespace c = polyrope::c;

polyrope_status polyrope_cache_create(const polyrope_convention* convention,
                                      const polyrope_cache_options* options, polyrope_cache** cache) {
  return c::create(cache, [&] {
    polyrope::CacheOptions chosen = c::cache_options_of(c::read_or_defaults(options, "options"));
    if (convention && chosen.head_dim == 0) chosen.head_dim = convention->value.rotary.head_dim;
    return convention ? polyrope::KvCache(convention->value, chosen) : polyrope::KvCache(chosen);
  });
}

polyrope_status polyrope_cache_fork(const polyrope_cache* cache, polyrope_cache** fork) {
  return c::create(fork, [&] { return c::object_of(cache, "cache").fork(); });
}

polyrope_status polyrope_cache_load(const char* file, const polyrope_convention* convention,
                                    polyrope_cache** cache) {
  return c::create(cache, [&] {
    const std::filesystem::path path = c::non_null(file, "file");
    return convention ? polyrope::KvCache::load(path, convention->value) : polyrope::KvCache::load(path);
  });
}

void polyrope_cache_free(polyrope_cache* cache) { delete cache; }

polyrope_status polyrope_cache_save(const polyrope_cache* cache, const char* file) {
  return c::guarded([&] { c::object_of(cache, "cache").save(c::non_null(file, "file")); });
}

polyrope_status polyrope_cache_tokens(const polyrope_cache* cache, int64_t* tokens) {
  return c::guarded([&] { *c::non_null(tokens, "tokens") = c::object_of(cache, "cache").tokens(); });
}

polyrope_status polyrope_cache_sequence(const polyrope_cache* cache, polyrope_sequence** sequence) {
  return c::create(sequence, [&] { return c::object_of(cache, "cache").sequence(); });
}

polyrope_status polyrope_cache_truncate(polyrope_cache* cache, int64_t tokens) {
  return c::guarded([&] { c::object_of(cache, "cache").truncate(tokens); });
}

polyrope_status polyrope_cache_remove(polyrope_cache* cache, int64_t begin, int64_t end, bool close_gap) {
  const polyrope::Gap gap = close_gap ? polyrope::Gap::kClose : polyrope::Gap::kKeep;
  return c::guarded([&] { c::object_of(cache, "cache").remove({begin, end}, gap); });
}

polyrope_status polyrope_cache_rewind(polyrope_cache* cache, int64_t tokens, bool* rewound) {
  return c::guarded([&] {
    bool& result = *c::non_null(rewound, "rewound");
    result = c::object_of(cache, "cache").rewind(tokens);
  });
}

polyrope_status polyrope_cache_shift(polyrope_cache* cache, int64_t first, const double* by, size_t axes) {
  return c::guarded([&] {
    const std::span<const double> amounts = c::array_of(by, axes, "by");
    c::object_of(cache, "cache").shift(first, Eigen::RowVectorXd::Map(amounts.data(), std::ssize(amounts)));
  });
}

polyrope_status polyrope_cache_slide(polyrope_cache* cache, int64_t recent, int64_t sinks) {
  return c::guarded([&] { c::object_of(cache, "cache").slide({recent, sinks}); });
}

polyrope_status polyrope_cache_accept(polyrope_cache* cache, const int64_t* parents, size_t count,
                                      int64_t last) {
  return c::guarded(
      [&] { c::object_of(cache, "cache").accept(c::array_of(parents, count, "parents"), last); });
}

polyrope_status polyrope_cache_append(polyrope_context* context, const polyrope_tensor* k,
                                      const polyrope_tensor* v, const polyrope_angles* angles,
                                      polyrope_cache* cache, int64_t layer, const polyrope_norm* key_norm) {
  return c::guarded([&] {
    polyrope::Context& cpu = c::object_of(context, "context");
    const polyrope::View keys = c::view_of(k, "k"), values = c::view_or_empty(v, "v");
    const polyrope::CacheLayer place = c::object_of(cache, "cache").layer(layer);
    const polyrope::AppendOptions options{c::norm_of(key_norm, "key_norm")};
    angles ? append(cpu, keys, values, angles->value, place, options)
           : append(cpu, keys, values, place, options);
  });
}

polyrope_status polyrope_cache_attend(polyrope_context* context, const polyrope_tensor* q,
                                      const polyrope_tensor* k, const polyrope_tensor* v,
                                      const polyrope_batch_entry* batch, size_t batch_size,
                                      const polyrope_tensor* out, const polyrope_attend_options* options) {
  return c::guarded([&] {
    std::list<polyrope::Mask> masks;
    std::vector<polyrope::BatchEntry> entries;
    for (size_t index = 0; index < batch_size; ++index) {
      const polyrope_batch_entry given = c::read_element(batch, index, "an entry of the batch");
      entries.push_back({c::angles_or_null(given.angles),
                         c::object_of(given.cache, "an entry's cache").layer(given.layer),
                         given.mask ? &masks.emplace_back(c::mask_of(given.mask)) : nullptr,
                         c::array_of(given.key_bias, given.key_bias_count, "key_bias"),
                         batch_size == 1 ? c::view_of(k, "k").tokens() : given.tokens});
    }
    attend(c::object_of(context, "context"),
           {c::view_of(q, "q"), c::view_of(k, "k"), c::view_or_empty(v, "v")}, entries,
           c::view_of(out, "out"), c::options_of(options));
  });
}
