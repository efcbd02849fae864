#include "attention/modifiers/relative_tables.h"

#include "base/require.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

using RelativeTables = RelativePositions::Tables;

/// With `reversed`, the last token of the tables is the first entry.
std::shared_ptr<RelativeTables> pack_tables(ConstView keys, ConstView values, Index first_offset,
                                            bool reversed) {
  require(keys.tokens() > 0 && keys.heads() > 0 && keys.channels() > 0 &&
              std::max(keys.channels(), values.channels()) <= kernels::kMaxSide,
          "relative keys have the shape [{}, {}, {}], but need tokens, heads and from 1 to {} channels",
          keys.tokens(), keys.heads(), keys.channels(), kernels::kMaxSide);
  auto tables = std::make_shared<RelativeTables>();
  tables->first_offset = first_offset;
  tables->key_shape = keys.shape();
  tables->value_width = values.channels();
  const Type type = keys.type() == Type::kBf16 ? Type::kBf16 : Type::kF32;

  for (Index head = 0; head < keys.heads(); ++head) {
    const auto entries_of = [&](ConstView table) {
      const kernels::ConstRows rows = rows_of_head(table, head);
      return reversed ? rows.reversed() : rows;
    };
    for_each_piece({0, keys.tokens()}, kBlockKeys, [&](Span entries) {
      KeyBlock block =
          KeyBlock::layout(type, entries, keys.channels(), std::max<Index>(values.channels(), 1));
      block.place(tables->memory.emplace_back(block.bytes()).data());
      kernels::write_columns(entries_of(keys).rows(entries), block.keys, 0);
      if (values.channels() > 0) kernels::write_rows(entries_of(values).rows(entries), block.values, 0);
      tables->blocks.push_back(block);
    });
  }
  return tables;
}

TokenMatrix<float> by_head(ConstView bias) {
  TokenMatrix<float> rows(bias.heads(), bias.channels());
  copy(bias, View(rows.data(), bias.shape()));
  return rows;
}

}  // namespace

RelativePositions RelativePositions::shaw(ConstView keys, ConstView values) {
  require(keys.tokens() % 2 == 1, "Shaw's table has {} tokens, but needs 2c + 1 for offsets from -c to c",
          keys.tokens());
  if (values.shape() != Shape{}) {
    require_shape(values, "the relative values' table", {keys.tokens(), keys.heads(), values.channels()});
  }
  return RelativePositions(pack_tables(keys, values, -(keys.tokens() / 2), false));
}

RelativePositions RelativePositions::transformer_xl(ConstView keys, ConstView u, ConstView v) {
  require_shape(u, "u", {1, std::max<Index>(u.heads(), 1), keys.channels()});
  require_shape(v, "v", u.shape());
  const auto tables = pack_tables(keys, {}, 1 - keys.tokens(), true);
  tables->content_bias = by_head(u);
  tables->position_bias = by_head(v);
  return RelativePositions(tables);
}

void RelativePositions::Tables::require_fit(ConstView q, Index key_heads, Index value_channels,
                                            bool causal) const {
  require((key_shape.heads == 1 || key_shape.heads == key_heads) && key_shape.channels == q.channels(),
          "relative keys have {} heads of {} channels, but need 1 or {} heads of {}", key_shape.heads,
          key_shape.channels, key_heads, q.channels());
  require(value_width == 0 || value_width == value_channels, "relative values have {} channels, but v has {}",
          value_width, value_channels);
  if (content_bias.rows() == 0) return;
  require(content_bias.rows() == q.heads(), "u and v have {} heads, but q has {}", content_bias.rows(),
          q.heads());
  require(causal, "Transformer-XL has no vectors for later keys, so it needs a causal mask");
}

}  // namespace polyrope
