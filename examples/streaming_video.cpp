// An endless video in bounded memory. After each frame the cache drops all but the opening text and the
// latest frames, and moves those back in time, so that positions stay within what the model was trained on.

#include <polyrope/cache.h>

#include <iostream>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

int main() try {
  constexpr int kHeads = 2, kHeadDim = 128, kOpeningText = 4, kFramesKept = 8;
  constexpr pr::Grid kFrame{.rows = 4, .columns = 6};
  const auto convention = pr::Convention::load("qwen3-vl");
  pr::Context cpu;
  pr::KvCache cache(convention, {.heads = kHeads, .head_dim = kHeadDim, .type = pr::Type::kInt8});

  const auto feed = [&](const pr::Segment& segment) {
    pr::Sequence sequence = cache.sequence();  // carries on from the cache's cursor, which edits move
    const pr::Angles angles = sequence.angles(sequence.add(segment));
    const Matrix projected = Matrix::Random(angles.tokens(), kHeads * kHeadDim);
    const pr::ConstView x(projected, kHeads);  // stands in for q, k and v
    Matrix out(x.tokens(), kHeads * kHeadDim);
    pr::attend(cpu, {x, x, x}, angles, cache.layer(0), {out, kHeads}, {.mask = pr::Mask::causal()});
  };

  feed(pr::text(kOpeningText));
  for (int frame = 1; frame <= 300; ++frame) {
    feed(pr::image(kFrame));
    cache.slide({.recent = kFramesKept * kFrame.tokens(), .sinks = kOpeningText});
    if (frame % 100 == 0) {
      std::cout << "after " << frame << " frames: " << cache.tokens() << " tokens, next position "
                << cache.sequence().cursor() << ", " << cache.bytes() / 1024 << " KiB\n";
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
