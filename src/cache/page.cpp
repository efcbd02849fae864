#include "cache/page.h"

#include <algorithm>
#include <cassert>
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

/// Copies `count` elements that lie at these strides, in bytes.
void copy_strided(const std::byte* from, Index from_stride, std::byte* to, Index to_stride, Index count,
                  Index bytes) {
  const auto copy_as = [&](auto element) {
    for (Index i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, sizeof element);
  };
  if (bytes == 4) return copy_as(std::uint32_t{});
  bytes == 2 ? copy_as(std::uint16_t{}) : copy_as(std::uint8_t{});
}

}  // namespace

Page::Page(const CacheOptions& options, Type type, Index capacity)
    : keys_(page_layout(type, options.head_dim, capacity)),
      values_(page_layout(type, capacity, options.value_dim)),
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

void Page::copy_from(const Page& other, Index head, Span page_offsets, Index first) {
  const kernels::Panels old_keys = other.keys(head), old_values = other.values(head);
  const kernels::Panels new_keys = keys(head), new_values = values(head);
  const Index zipped = keys_.zipped_rows(), stride = keys_.column_bytes();
  for (Index from = page_offsets.begin, to = first; from < page_offsets.end; ++from, ++to) {
    copy_strided(old_keys.element(0, from), old_keys.row_offset(zipped), new_keys.element(0, to),
                 new_keys.row_offset(zipped), divide_up(keys_.depth, zipped), stride);
    for (Index column = 0; column < new_values.width; column += values_.panel_width) {
      copy_strided(old_values.element(from, column), stride, new_values.element(to, column), stride,
                   values_.panel_width, size_of(type()));
    }
    if (quantized() && !latent_) new_values.quantizations()[to] = old_values.quantizations()[from];
  }
  if (quantized()) std::copy_n(old_keys.quantizations(), keys_.depth, new_keys.quantizations());
}

bool Page::quantize_from(Worker& worker, const Page& open, Index head, const OffsetSet& live, float limit) {
  assert(open.capacity() == kBlockKeys);  // another page follows it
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
