// Prefill a cache with text and an image, then decode a token at a time. An image takes many slots but few
// positions, so from then on a token's position is not its slot. The sequence's cursor keeps track.

#include <polyrope/cache.h>

#include <iostream>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

int main() try {
  constexpr int kLayers = 2, kHeads = 8, kKeyHeads = 2, kHeadDim = 128;
  const auto convention = pr::Convention::load("qwen3-vl");
  pr::Context cpu;
  pr::KvCache cache(convention,
                    {.layers = kLayers, .heads = kKeyHeads, .head_dim = kHeadDim, .type = pr::Type::kBf16});

  // Prefill and decode are the same call. Random tensors stand in for a model's projections.
  const auto forward = [&](const pr::Angles& angles) {
    const auto random = [&](int heads) { return Matrix::Random(angles.tokens(), heads * kHeadDim); };
    Matrix out(angles.tokens(), kHeads * kHeadDim);
    for (int layer = 0; layer < kLayers; ++layer) {
      const Matrix q = random(kHeads), k = random(kKeyHeads), v = random(kKeyHeads);
      pr::attend(cpu, {{q, kHeads}, {k, kKeyHeads}, {v, kKeyHeads}}, angles, cache.layer(layer),
                 {out, kHeads}, {.mask = pr::Mask::causal()});
    }
  };

  pr::Sequence prompt(convention);
  prompt.add(pr::text(4));
  prompt.add(pr::image({.rows = 6, .columns = 10}));
  prompt.add(pr::text(3));
  forward(prompt.angles());

  for (int step = 0; step < 3; ++step) {
    const pr::Span next = prompt.add(pr::text(1));
    forward(prompt.angles(next));
    std::cout << "slot " << next.begin << " is at " << cache.sequence().coordinates().row(next.begin) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
