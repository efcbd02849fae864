// Rotation and attention, with no cache or over the host's.
#include <list>

#include "bindings/c/arguments.h"
#include "polyrope/paged.h"
#include "polyrope/rotate.h"

namespace polyrope::c {
namespace {

PagedCache paged_cache_of(const polyrope_paged_cache* given) {
  const polyrope_paged_cache cache = read(given, "the cache");
  return {view_of(cache.k, "the cache's k"), view_of(cache.v, "the cache's v"),
          cache.blocks == 0 ? 1 : cache.blocks, cache.k_block_stride, cache.v_block_stride};
}

}  // namespace
}  // namespace polyrope::c

namespace c = polyrope::c;

polyrope_status polyrope_rotate(polyrope_context* context, const polyrope_angles* angles,
                                const polyrope_tensor* x) {
  return c::guarded(
      [&] { rotate(c::object_of(context, "context"), c::object_of(angles, "angles"), c::view_of(x, "x")); });
}

polyrope_status polyrope_unrotate(polyrope_context* context, const polyrope_angles* angles,
                                  const polyrope_tensor* x) {
  return c::guarded([&] {
    unrotate(c::object_of(context, "context"), c::object_of(angles, "angles"), c::view_of(x, "x"));
  });
}

polyrope_status polyrope_attend(polyrope_context* context, const polyrope_tensor* q, const polyrope_tensor* k,
                                const polyrope_tensor* v, const polyrope_angles* angles,
                                const polyrope_tensor* out, const polyrope_attend_options* options) {
  return c::guarded([&] {
    polyrope::Context& cpu = c::object_of(context, "context");
    const polyrope::Qkv in{c::view_of(q, "q"), c::view_of(k, "k"), c::view_of(v, "v")};
    const polyrope::View results = c::view_of(out, "out");
    angles ? attend(cpu, in, angles->value, results, c::options_of(options))
           : attend(cpu, in, results, c::options_of(options));
  });
}

polyrope_status polyrope_merge(polyrope_context* context, const polyrope_tensor* outs,
                               const float* const* log_sum_exps, size_t parts, const polyrope_tensor* out,
                               float* log_sum_exp) {
  return c::guarded([&] {
    const polyrope::View merged = c::view_of(out, "out");
    const auto rows = static_cast<size_t>(merged.tokens() * merged.heads());
    std::vector<polyrope::Partial> partials;
    for (const float* sums : c::array_of(log_sum_exps, parts, "log_sum_exps")) {
      partials.push_back({c::view_of(c::element_of(outs, partials.size(), "outs"), "a part"),
                          c::array_of(sums, rows, "a part's log_sum_exp")});
    }
    merge(c::object_of(context, "context"), partials, merged, {log_sum_exp, log_sum_exp ? rows : 0});
  });
}

polyrope_status polyrope_paged_append(polyrope_context* context, const polyrope_tensor* k,
                                      const polyrope_tensor* v, const polyrope_angles* angles,
                                      const polyrope_paged_cache* cache, const int64_t* slots,
                                      const polyrope_norm* key_norm) {
  return c::guarded([&] {
    polyrope::Context& cpu = c::object_of(context, "context");
    const polyrope::View keys = c::view_of(k, "k"), values = c::view_or_empty(v, "v");
    const polyrope::PagedCache pools = c::paged_cache_of(cache);
    const std::span<const int64_t> mapping = c::array_of(slots, keys.tokens(), "slots");
    const polyrope::AppendOptions options{c::norm_of(key_norm, "key_norm")};
    angles ? append(cpu, keys, values, angles->value, pools, mapping, options)
           : append(cpu, keys, values, pools, mapping, options);
  });
}

polyrope_status polyrope_paged_attend(polyrope_context* context, const polyrope_tensor* q,
                                      const polyrope_angles* angles, const polyrope_paged_cache* cache,
                                      const polyrope_paged_sequence* batch, size_t batch_size,
                                      const polyrope_tensor* out, const polyrope_attend_options* options) {
  return c::guarded([&] {
    std::list<polyrope::Mask> masks;
    std::vector<polyrope::PagedSequence> sequences;
    for (size_t index = 0; index < batch_size; ++index) {
      const polyrope_paged_sequence given = c::read_element(batch, index, "a sequence of the batch");
      sequences.push_back({c::array_of(given.block_table, given.block_count, "block_table"), given.keys,
                           given.queries, given.mask ? &masks.emplace_back(c::mask_of(given.mask)) : nullptr,
                           c::array_of(given.key_bias, given.key_bias_count, "key_bias"),
                           c::array_of(given.coordinates, given.coordinate_count, "coordinates")});
    }
    polyrope::Context& cpu = c::object_of(context, "context");
    const polyrope::View queries = c::view_of(q, "q"), results = c::view_of(out, "out");
    const polyrope::PagedCache pools = c::paged_cache_of(cache);
    angles ? attend(cpu, queries, angles->value, pools, sequences, results, c::options_of(options))
           : attend(cpu, queries, pools, sequences, results, c::options_of(options));
  });
}
