#include "vlm/cost_model.h"

#include <algorithm>

#include "vlm/stopwatch.h"

namespace polyrope::vlm {
namespace {

/// The samples' tokens: enough to reach the speed of a long prefill.
constexpr Index kSampleRows = 192;
constexpr Index kSampleKeys = 1024;
/// A prefill is long from this many tokens, or from this many operations, which take a laptop some seconds.
constexpr Index kManyTokens = 2000;
constexpr double kManyOperations = 1e12;
/// Work under this many samples is never timed, which bounds the share of the time that sampling adds.
constexpr double kFewestSamples = 100;

/// For one token in one block. The decoder's MLP is gated, so it has three matrices.
double projection_operations(const StackShape& shape, std::size_t mlp_matrices = 3) {
  const Index attention = 2 * (shape.heads + shape.key_heads) * shape.head_dim;
  return 2.0 * shape.width * (attention + mlp_matrices * shape.mlp_width);
}

/// For one pair of a query and a key in one block: the score and the weighted value.
double attention_operations(const StackShape& shape) { return 4.0 * shape.heads * shape.head_dim; }

/// Times the second call, since the first also compiles kernels and allocates scratch memory.
template <class Call>
double warm_seconds(const Call& call) {
  call();
  const Stopwatch watch;
  call();
  return watch.seconds();
}

/// Values from -1 to 1 that differ from row to row, as activations do.
TokenMatrix<> sample_values(Index rows, Index columns) {
  return TokenMatrix<>::NullaryExpr(rows, columns, [](Index row, Index column) {
    return static_cast<float>((row * 37 + column * 11) % 201) / 100 - 1;
  });
}

}  // namespace

Operations CostModel::count(Span slots, std::span<const Picture* const> images) const {
  const Architecture& architecture = Model::Parts::of(model_).architecture;
  const StackShape& decoder = architecture.decoder;
  const double layer_tokens = 1.0 * decoder.depth * slots.size();
  // A recurrent layer's projections cost about what attention's do.
  const double attending_tokens =
      1.0 * (decoder.depth - std::ssize(architecture.recurrent_layers)) * slots.size();
  const double mean_keys = (slots.begin + slots.end) / 2.0;
  Operations work{.projections = layer_tokens * projection_operations(decoder),
                  .decoder_attention = attending_tokens * mean_keys * attention_operations(decoder)};

  const StackShape& vision = architecture.encoder;
  const PictureSettings& settings = model_.convention().pictures;
  const std::size_t mlp_matrices = architecture.family.encoder.block.gated_mlp ? 3 : 2;
  const Index full_blocks =
      settings.window > 0 ? std::ssize(architecture.full_attention_blocks) : vision.depth;
  for (const Picture* image : images) {
    const double patch_area = settings.patch * settings.patch;
    const double patches = image->frames[0].total() / patch_area;
    const double rows = image->encoder_rows(settings);
    const double window_rows = rows * std::min(1.0, settings.window * settings.window / patch_area / patches);
    const double keys_in_all_blocks = full_blocks * rows + (vision.depth - full_blocks) * window_rows;
    work.projections += rows * vision.depth * projection_operations(vision, mlp_matrices);
    work.vision_attention += rows * keys_in_all_blocks * attention_operations(vision);
  }
  return work;
}

double CostModel::projection_speed(Context& cpu) const {
  const Model::Parts& parts = Model::Parts::of(model_);
  TokenMatrix<> hidden = sample_values(kSampleRows, parts.architecture.decoder.width);
  Workspace work;
  const Pass projections{cpu, work,
                         [](const Qkv& qkv, const HeadNorms& /*norms*/, View out) { copy(qkv.q, out); },
                         [](const DeltaNet& /*layer*/, Index /*first*/, const DeltaNetInputs& in, View out) {
                           copy(in.z, View(out.data(), out.type(), in.z.shape()));
                         }};
  return kSampleRows * projection_operations(parts.architecture.decoder) /
         warm_seconds([&] { parts.decoder.layers[0].apply(projections, hidden); });
}

double CostModel::attention_speed(Context& cpu, const StackShape& shape) const {
  const TokenMatrix<> queries = sample_values(kSampleKeys, shape.heads * shape.head_dim);
  TokenMatrix<> out(queries.rows(), queries.cols());
  const ConstView q(queries, shape.heads);
  const ConstView keys = q.heads({0, shape.key_heads});
  Sequence sequence(Convention{.rotary = {.head_dim = static_cast<int>(shape.head_dim), .width = 0}});
  const Angles angles = sequence.angles(sequence.add(text(kSampleKeys)));
  return kSampleKeys * kSampleKeys * attention_operations(shape) / warm_seconds([&] {
           attend(cpu, {q, keys, keys}, angles, {out, shape.heads}, {.precision = attention_type_});
         });
}

std::optional<double> CostModel::seconds(Context& cpu, Span slots, std::span<const Picture* const> images) {
  const Architecture& architecture = Model::Parts::of(model_).architecture;
  const Operations work = count(slots, images);
  const double sample = kSampleRows * projection_operations(architecture.decoder);
  if (slots.size() < kManyTokens && work.total() < std::max(kManyOperations, kFewestSamples * sample)) {
    return std::nullopt;
  }

  if (per_second_.projections == 0) {
    per_second_.decoder_attention = attention_speed(cpu, architecture.decoder);
    per_second_.projections = projection_speed(cpu);
  }
  const double without_vision_attention =
      work.projections / per_second_.projections + work.decoder_attention / per_second_.decoder_attention;
  if (images.empty()) return without_vision_attention;
  if (per_second_.vision_attention == 0)
    per_second_.vision_attention = attention_speed(cpu, architecture.encoder);
  return without_vision_attention + work.vision_attention / per_second_.vision_attention;
}

}  // namespace polyrope::vlm
