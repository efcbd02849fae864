#include "vlm/layers/vision_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/require.h"
#include "polyrope/absolute.h"
#include "polyrope/patches.h"
#include "vlm/layers/merged_rows.h"
#include "vlm/layers/packed_images.h"

namespace polyrope::vlm {

VisionEncoder::VisionEncoder(Weights& weights, const Architecture& architecture, Convention convention)
    : convention_(std::move(convention)),
      width_(architecture.encoder.width),
      align_corners_(architecture.family.encoder.align_corners),
      full_attention_blocks_(architecture.full_attention_blocks),
      deepstack_blocks_(architecture.deepstack_blocks) {
  constexpr Index kColours = 3;
  const EncoderLayout& layout = architecture.family.encoder;
  const StackShape& shape = architecture.encoder;
  const PictureSettings& settings = convention_.pictures;
  const std::string prefix = weights.prefix_of(layout.patch_projection + ".weight", layout.prefixes);

  patch_projection_ =
      weights.linear({{prefix + layout.patch_projection, width_}},
                     kColours * settings.temporal_patch * settings.patch * settings.patch, layout.patch_bias);
  if (!layout.position_table.empty()) {
    const Index side =
        (settings.sizing == Sizing::kTiles ? settings.tile : architecture.image_size) / settings.patch;
    const Index rows = side > 0 ? side * side : architecture.position_rows;
    positions_ = weights.matrix(prefix + layout.position_table + ".weight", rows, width_);
    positions_side_ = std::lround(std::sqrt(rows));
    require(positions_side_ * positions_side_ == rows,
            "the vision encoder has {} learned positions, which is not a square", rows);
  }
  for (Index index = 0; index < shape.depth; ++index) {
    const std::string block = fmt::format("{}{}{}.", prefix, layout.blocks, index);
    blocks_.emplace_back(weights, block, layout.block, shape, weights.type(),
                         attention_mixer(weights, block, layout.block, shape, weights.type()));
  }
  final_norm_ = optional_norm(weights, prefix, layout.final_norm, width_, shape.norms);

  const Index joined = Index{settings.merge} * settings.merge;
  const std::string merger_prefix =
      layout.merger_prefixes.empty()
          ? prefix
          : weights.prefix_of(layout.merger[0].modules[0] + ".weight", layout.merger_prefixes);
  mergers_.emplace_back(weights, merger_prefix, layout.merger, architecture, joined);
  for (std::size_t level = 0; level < deepstack_blocks_.size(); ++level) {
    mergers_.emplace_back(weights, fmt::format("{}deepstack_merger_list.{}.", prefix, level),
                          layout.deepstack_merger, architecture, joined);
  }
}

void VisionEncoder::embed(Context& cpu, const Picture& image, std::span<const Index> order,
                          const Eigen::Ref<const Coordinates>& coordinates, Rows hidden) const {
  Patches patches = cut_patches(image.frames, convention_.pictures);
  if (!std::ranges::is_sorted(order)) patches.values = gather_tokens(patches.values, order);
  patch_projection_.apply(cpu, {patches.values, 1}, {hidden, 1});
  if (positions_side_ == 0) return;
  const Index merge = convention_.pictures.merge;
  const LearnedOptions resized{.extents = {positions_side_, positions_side_},
                               .interpolate_to = {patches.grid.rows * merge, patches.grid.columns * merge},
                               .align_corners = align_corners_};
  for_each_row(cpu, hidden.rows(), [&](Index patch) {
    hidden.row(patch) += learned_embeddings(positions_, coordinates.middleRows(patch, 1), resized);
  });
}

std::vector<Features> VisionEncoder::encode(Context& cpu, std::span<const Picture* const> images,
                                            Type precision, const std::function<void()>& after_block) const {
  const PackedImages batch(images, convention_);
  MergedRows rows(batch.groups, batch.windows);
  TokenMatrix<> hidden(batch.coordinates.rows(), width_);
  std::vector<Index> image_boundaries{0};
  for (const auto& [image, part] : std::views::zip(images, batch.parts)) {
    embed(cpu, *image, part.order, batch.coordinates.middleRows(part.patches.begin, part.patches.size()),
          hidden.middleRows(part.patches.begin, part.patches.size()));
    image_boundaries.push_back(rows.boundaries()[part.last_boundary]);
  }
  hidden = rows.merge(cpu, std::move(hidden));

  std::vector<Features> features(images.size(), Features(mergers_.size()));
  const auto merge_into = [&](std::size_t level) {
    TokenMatrix<> patches = rows.unmerge(cpu, hidden);
    if (level == 0 && final_norm_) final_norm_->apply(cpu, patches);
    const TokenMatrix<> tokens = mergers_[level].apply(cpu, std::move(patches));
    for (const auto& [own, part] : std::views::zip(features, batch.parts)) {
      own[level].resize(part.tokens.size(), tokens.cols());
      own[level](part.order, Eigen::all) = tokens.middleRows(part.tokens.begin, part.tokens.size());
    }
  };

  const Angles angles = convention_.angles(rows.mean_coordinates(batch.coordinates));
  const Mask whole = Mask::none().with_segments(image_boundaries),
             windowed = Mask::none().with_segments(rows.boundaries());
  int block = 0;
  Workspace work;
  const Pass pass{cpu, work, [&](const Qkv& qkv, const HeadNorms& norms, View out) {
                    attend(cpu, qkv, angles, out,
                           {.mask = std::ranges::contains(full_attention_blocks_, block) ? whole : windowed,
                            .precision = precision,
                            .key_bias = rows.key_bias(),
                            .query_norm = norms.query,
                            .key_norm = norms.key});
                  }};
  for (; block < depth(); ++block) {
    blocks_[block].apply(pass, hidden);
    for (std::size_t level = 0; level < deepstack_blocks_.size(); ++level) {
      if (deepstack_blocks_[level] == block) merge_into(level + 1);
    }
    after_block();
  }
  work = {};
  merge_into(0);
  return features;
}

}  // namespace polyrope::vlm
