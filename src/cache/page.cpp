#include "cache/page.h"

#include <algorithm>
#include <cstring>

#include "kernels/centre.h"

namespace polyrope {
namespace {

/// This CPU's layout, unless that pads: a head of 72 or 80 would waste up to a third of the cache.
kernels::Panels page_layout(Type type, Index depth, Index width) {
  const auto fastest = kernels::Panels::layout(type, depth, width);
  const auto narrowest = kernels::Panels::layout(type, depth, width, false);
  return fastest.bytes() > narrowest.bytes() ? narrowest : fastest;
}

/// The given rows of a packed matrix, in f32.
kernels::Rows unpack_rows(Worker& worker, const kernels::Panels& from, Span rows) {
  const Index stride = round_up(from.width, kernels::kColumnGroup);
  const kernels::Rows to{worker.rows.reserve<float>(rows.size() * stride), Type::kF32, rows.size(),
                         from.width, stride};
  kernels::read_rows(from, rows, {0, stride}, to);
  return to;
}

}  // namespace

Page::Page(const CacheOptions& options, Type type)
    : keys_(page_layout(type, options.head_dim, kBlockKeys)),
      values_(page_layout(type, kBlockKeys, options.value_dim)),
      latent_(options.latent),
      head_bytes_(keys_.bytes() + (latent_ ? 0 : values_.bytes())),
      memory_(options.heads * head_bytes_) {}

Page::Page(const Page& other)
    : keys_(other.keys_),
      values_(other.values_),
      latent_(other.latent_),
      head_bytes_(other.head_bytes_),
      memory_(other.bytes()) {
  std::memcpy(memory_.data(), other.memory_.data(), bytes());
}

kernels::Rows Page::unpack_values(Worker& worker, Index head, Span page_offsets) const {
  return unpack_rows(worker, values(head), page_offsets);
}

bool Page::quantize_from(Worker& worker, const Page& open, Index head, const OffsetSet& live, float limit) {
  const kernels::Rows channels = unpack_rows(worker, open.keys(head), {0, keys_.depth});
  // What a removed token left behind must not widen a channel's range, so a live token takes its place.
  Index stand_in = 0;
  while (!live[stand_in]) ++stand_in;
  for (Index offset = 0; offset < kBlockKeys; ++offset) {
    if (!live[offset])
      kernels::convert(channels.columns({stand_in, stand_in + 1}), channels.columns({offset, offset + 1}));
  }
  if (kernels::largest_finite_magnitude(channels) > limit) return false;
  kernels::write_rows(channels, keys(head), 0);
  const std::span quantizations(keys(head).quantizations(), keys_.depth);
  if (!std::ranges::all_of(quantizations, &kernels::RowQuantization::finite)) return false;
  if (!latent_) kernels::write_rows(open.unpack_values(worker, head, {0, kBlockKeys}), values(head), 0);
  return true;
}

}  // namespace polyrope
