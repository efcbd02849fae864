// Runs projections so that activations cross memory once: x is read, normalized and packed in one go, and
// each band's sums become outputs, or the next projection's packed inputs, while they are in the CPU's
// caches.
#include "linear/projection.h"

#include <algorithm>

#include "kernels/epilogue.h"
#include "kernels/norm.h"

namespace polyrope {
namespace {

using kernels::ConstRows;
using kernels::Rows;

constexpr Index kTileTokens = WeightGrid::kTileTokens;
/// The weights are read once for this many tokens.
constexpr Index kPassTokens = 3 * kTileTokens;
/// A block of this many tokens stays in the first-level cache while it is packed.
constexpr Index kStripTokens = kernels::kColumnGroup;

Rows scratch_rows(Buffer& memory, Index count, Index width) {
  const Index padded = round_up(count, kernels::kOneDnnPadding.rows);
  return {memory.reserve<float>(padded * width + kernels::kColumnGroup), Type::kF32, count, width};
}

/// Some tokens on their way through one projection. Their packed inputs are in `memory`, tile by tile.
class Pass {
 public:
  Pass(Runtime& runtime, const Projection& projection, Index tokens, Buffer& memory)
      : runtime_(runtime),
        projection_(projection),
        grid_(projection.grid),
        tokens_(tokens),
        floats_(projection.format->input_floats(round_up(tokens_of(0).size(), kernels::kOneDnnPadding.rows))),
        inputs_(memory.reserve<float>(tiles() * grid_.blocks_per_band() * floats_)) {}

  void pack(ConstRows x, const std::optional<Norm>& norm) const {
    runtime_.run(divide_up(tokens_, kStripTokens), [&](Worker& worker, Index strip) {
      const Span tokens = piece({0, tokens_}, kStripTokens, strip);
      ConstRows rows = x.rows(tokens);
      if (norm || x.type != Type::kF32) {
        const Rows floats{worker.unpacked.reserve<float>(rows.count * x.width), Type::kF32, rows.count,
                          x.width};
        norm ? kernels::normalize(rows, {norm->weight, norm->bias, norm->epsilon}, floats)
             : kernels::convert(rows, floats);
        rows = floats;
      }
      for (Index block = 0; block < grid_.blocks_per_band(); ++block)
        pack_strip(worker, rows.columns(grid_.inputs_of(block)), block, tokens.begin);
    });
  }

  void multiply_into(Rows y, bool accumulate) const {
    for_each_tile(grid_.bands(), [&](Worker& worker, Index tile, Index band) {
      multiply(worker, tile, band, y.rows(tokens_of(tile)).columns(projection_.outputs_of(band)), accumulate);
    });
  }

  /// A task runs the bands that make up one block of the next projection's inputs.
  void multiply_into(const Pass& next) const {
    for_each_tile(next.grid_.blocks_per_band(), [&](Worker& worker, Index tile, Index block) {
      const Span outputs = next.grid_.inputs_of(block);
      const Rows rows = scratch_rows(worker.scores, tokens_of(tile).size(), outputs.size());
      for_each_piece(outputs, projection_.outputs_per_band(), [&](Span part) {
        multiply(worker, tile, part.begin / projection_.outputs_per_band(),
                 rows.columns(moved(part, -outputs.begin)), false);
      });
      for_each_piece({0, rows.count}, kStripTokens, [&](Span strip) {
        next.pack_strip(worker, rows.rows(strip), block, tokens_of(tile).begin + strip.begin);
      });
    });
  }

 private:
  Index tiles() const { return divide_up(tokens_, kTileTokens); }
  Span tokens_of(Index tile) const { return piece({0, tokens_}, kTileTokens, tile); }
  PackedInputs inputs(Index tile, Index block) const {
    return {inputs_ + (tile * grid_.blocks_per_band() + block) * floats_, tokens_of(tile).size()};
  }

  void pack_strip(Worker& worker, ConstRows rows, Index block, Index first_token) const {
    projection_.format->pack_inputs(worker, rows, block, inputs(first_token / kTileTokens, block),
                                    first_token % kTileTokens);
  }

  /// Calls `task(worker, tile, part)` for each tile and each of `parts` runs of the weights.
  template <class Task>
  void for_each_tile(Index parts, const Task& task) const {
    // In decode a thread takes several parts in a row, since each prefetches the start of the next.
    constexpr Index kTasksPerThread = 8;
    const Index step =
        tokens_ < kStripTokens ? std::max<Index>(parts / (kTasksPerThread * runtime_.threads()), 1) : 1;
    runtime_.run(divide_up(parts, step) * tiles(), [&](Worker& worker, Index index) {
      const Span own = piece({0, parts}, step, index / tiles());
      for (Index part = own.begin; part < own.end; ++part) task(worker, index % tiles(), part);
    });
  }

  void multiply(Worker& worker, Index tile, Index band, Rows out, bool accumulate) const {
    const Span columns = grid_.outputs_of(band);
    const Rows sums =
        scratch_rows(worker.weighted, out.count, round_up(columns.size(), kernels::kColumnGroup));
    for (Index block = 0; block < grid_.blocks_per_band(); ++block)
      projection_.format->multiply(worker, inputs(tile, block), band, block, sums);
    const Rows floats = out.type == Type::kF32 ? out : sums.columns({0, out.width});
    kernels::apply_epilogue(
        sums, {&projection_.bias[columns.begin], projection_.activation, projection_.gated, accumulate},
        floats);
    if (out.type != Type::kF32) kernels::convert(floats, out);
  }

  Runtime& runtime_;
  const Projection& projection_;
  const WeightGrid& grid_;
  Index tokens_;
  /// The size of one block of one tile.
  Index floats_;
  float* inputs_;
};

}  // namespace

void project(Runtime& runtime, const Projection& first, const Projection* second, const Fusion& fusion,
             ConstRows x, Rows y) {
  for_each_piece({0, x.count}, kPassTokens, [&](Span tokens) {
    const Pass pass(runtime, first, tokens.size(), runtime.packed);
    pass.pack(x.rows(tokens), fusion.norm);
    if (second == nullptr) return pass.multiply_into(y.rows(tokens), fusion.accumulate);
    // Any other buffer that all threads share would do.
    const Pass next(runtime, *second, tokens.size(), runtime.quantized);
    pass.multiply_into(next);
    next.multiply_into(y.rows(tokens), fusion.accumulate);
  });
}

}  // namespace polyrope
