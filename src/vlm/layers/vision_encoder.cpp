#include "vlm/layers/vision_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "polyrope/absolute.h"
#include "polyrope/tower.h"
#include "vlm/layers/merged_rows.h"

namespace polyrope::vlm {
namespace {

constexpr Index kColours = 3;

/// `rows`, which has the same number of rows for each token, with the tokens taken in `order`.
template <class Matrix>
Matrix gather_tokens(const Matrix& rows, const std::vector<Index>& order) {
  const Index each = rows.rows() / std::ssize(order);
  Matrix gathered(rows.rows(), rows.cols());
  for (Index at = 0; at < std::ssize(order); ++at) {
    gathered.middleRows(at * each, each) = rows.middleRows(order[at] * each, each);
  }
  return gathered;
}

std::vector<Index> inverse_of(const std::vector<Index>& order) {
  std::vector<Index> inverse(order.size());
  for (Index at = 0; at < std::ssize(order); ++at) inverse[order[at]] = at;
  return inverse;
}

TokenMatrix<> project(Context& cpu, const Linear& linear, const TokenMatrix<>& x,
                      const Linear* then = nullptr) {
  TokenMatrix<> y(x.rows(), (then != nullptr ? *then : linear).outputs());
  linear.apply(cpu, {x, 1}, {y, 1}, {.then = then});
  return y;
}

}  // namespace

Merger::Merger(Weights& weights, const std::string& prefix, const MergerNames& names,
               const Architecture& architecture, Index joined_width, Index norm_width)
    : norm_(weights, prefix + names.norm, norm_width, architecture.encoder) {
  // A merger that is a whole MLP has biases; a lone projection has none.
  const bool mlp = !names.hidden.empty();
  if (mlp)
    hidden_ = weights.linear({{prefix + names.hidden, joined_width}}, joined_width, true,
                             {.activation = Activation::kGelu});
  output_ = weights.linear({{prefix + names.output, architecture.decoder.width}}, joined_width, mlp);
}

TokenMatrix<> Merger::apply(Context& cpu, TokenMatrix<> patches) const {
  // A token's patches are neighbours, so joining them only changes where the rows end.
  TokenMatrix<> joined = std::move(patches);
  joined.resize(joined.size() / output_.inputs(), output_.inputs());  // at one size, Eigen keeps the values
  norm_.apply(cpu, joined);
  return hidden_ ? project(cpu, *hidden_, joined, &output_) : project(cpu, output_, joined);
}

VisionEncoder::VisionEncoder(Weights& weights, const Architecture& architecture, Convention convention)
    : convention_(std::move(convention)),
      shape_(architecture.encoder),
      full_attention_blocks_(architecture.full_attention_blocks),
      deepstack_blocks_(architecture.deepstack_blocks) {
  const EncoderLayout& layout = architecture.family.encoder;
  const PictureSettings& settings = convention_.pictures;
  const std::string prefix = weights.prefix_of(layout.patch_projection + ".weight", layout.prefixes);

  patch_projection_ =
      weights.linear({{prefix + layout.patch_projection, shape_.width}},
                     kColours * settings.temporal_patch * settings.patch * settings.patch, layout.patch_bias);
  if (!layout.position_table.empty()) {
    const Index tile_side = settings.tile / settings.patch;
    const Index rows = settings.sizing == Sizing::kTiles ? tile_side * tile_side : architecture.position_rows;
    positions_ = weights.matrix(prefix + layout.position_table + ".weight", rows, shape_.width);
    positions_side_ = std::lround(std::sqrt(rows));
    require(positions_side_ * positions_side_ == rows,
            "the vision encoder has {} learned positions, which is not a square", rows);
  }
  for (Index block = 0; block < shape_.depth; ++block) {
    blocks_.emplace_back(weights, fmt::format("{}{}{}.", prefix, layout.blocks, block), layout.block, shape_,
                         weights.type());
  }

  const Index joined = shape_.width * settings.merge * settings.merge;
  mergers_.emplace_back(weights, prefix, layout.merger, architecture, joined, shape_.width);
  for (std::size_t level = 0; level < deepstack_blocks_.size(); ++level) {
    mergers_.emplace_back(weights, fmt::format("{}deepstack_merger_list.{}.", prefix, level),
                          MergerNames{"norm", "linear_fc1", "linear_fc2"}, architecture, joined, joined);
  }
}

Features VisionEncoder::encode(Context& cpu, const TokenMatrix<>& patches, const Grid& grid,
                               std::span<const Index> groups, Type precision,
                               const std::function<void()>& after_block) const {
  // Patches go through the blocks window by window, which makes each window a run of slots.
  const Windows windows = tower_windows(convention_.pictures, grid);
  const std::vector<Index> reading_order = inverse_of(windows.order);
  const Coordinates coordinates = gather_tokens(patch_coordinates(convention_, grid), windows.order);
  MergedRows rows(groups, windows);
  const Angles angles = convention_.angles(rows.mean_coordinates(coordinates));
  const AttendOptions whole{.precision = precision, .key_bias = rows.key_bias()};
  AttendOptions windowed = whole;
  windowed.mask = Mask::none().with_segments(rows.boundaries());

  TokenMatrix<> hidden = project(cpu, patch_projection_, gather_tokens(patches, windows.order));
  if (positions_side_ > 0) {
    const Index merge = convention_.pictures.merge;
    add_rows(cpu, hidden,
             learned_embeddings(positions_, coordinates,
                                {.extents = {positions_side_, positions_side_},
                                 .interpolate_to = {grid.rows * merge, grid.columns * merge}}));
  }
  hidden = rows.merge(cpu, std::move(hidden));

  Features features(mergers_.size());
  const auto merge_into = [&](std::size_t level) {
    features[level] = gather_tokens(mergers_[level].apply(cpu, rows.unmerge(cpu, hidden)), reading_order);
  };
  Workspace work;
  for (int block = 0; block < depth(); ++block) {
    const bool sees_all = std::ranges::contains(full_attention_blocks_, block);
    blocks_[block].apply(
        cpu, hidden,
        [&](const Qkv& qkv, const Block::HeadNorms& /*none*/, View out) {
          attend(cpu, qkv, angles, out, sees_all ? whole : windowed);
        },
        work);
    for (std::size_t level = 0; level < deepstack_blocks_.size(); ++level) {
      if (deepstack_blocks_[level] == block) merge_into(level + 1);
    }
    after_block();
  }
  merge_into(0);
  return features;
}

}  // namespace polyrope::vlm
