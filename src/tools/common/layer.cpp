#include "tools/common/layer.h"

#include <polyrope/linear.h>

#include <cmath>
#include <random>

namespace demo {
namespace {

constexpr int kEmbedding = 64;
/// How much of a key is the token's content, and how much is common to all tokens. Rotating the common part
/// is what makes near tokens score higher than far ones.
constexpr float kContent = 0.4F, kCommon = 0.8F;

/// Values of variance 1 that depend on the name alone.
Matrix seeded(const std::string& name, pr::Index rows, pr::Index columns) {
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  return Matrix::NullaryExpr(rows, columns, [&] { return normal(random); });
}

Matrix project(pr::Context& cpu, pr::ConstView x, const std::string& name, pr::Index outputs) {
  const Matrix weights = seeded(name, outputs, x.channels());
  Matrix y(x.tokens(), outputs);
  pr::Linear(cpu, {weights, 1}).apply(cpu, x, {y, 1});
  return y;
}

}  // namespace

Layer seeded_layer(pr::Context& cpu, const pr::Patches& photo, const std::vector<std::string>& words,
                   int head_dim) {
  // A token's patches are adjacent rows, so reading them as one longer row merges them.
  const pr::Index cells = photo.grid.tokens();
  const pr::ConstView merged(photo.values.data(), {cells, 1, photo.values.size() / cells});

  Matrix embeddings(cells + std::ssize(words), kEmbedding);
  embeddings.topRows(cells) = project(cpu, merged, "pixels", kEmbedding);
  for (pr::Index i = 0; i < std::ssize(words); ++i)
    embeddings.row(cells + i) = seeded(words[i], 1, kEmbedding);
  for (auto token : embeddings.rowwise()) token.normalize();

  const pr::Index width = kHeads * head_dim;
  Layer layer{.keys = kContent * project(cpu, {embeddings, 1}, "keys", width),
              .values = project(cpu, {embeddings, 1}, "values", width)};
  layer.keys.rowwise() += kCommon * seeded("common", 1, width).row(0);
  return layer;
}

}  // namespace demo
