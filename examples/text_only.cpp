// Plain 1-D RoPE: causal, grouped-query attention over text. Attention sees only the distances between
// positions, so the same text gives the same output four million positions later.

#include <polyrope/attention.h>
#include <polyrope/sequence.h>

#include <iostream>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

int main() try {
  constexpr int kTokens = 100, kHeads = 8, kKeyHeads = 2, kHeadDim = 64;
  const pr::Convention convention{.rotary = {.head_dim = kHeadDim, .base = 500000}};

  // A model's fused projection would give this. Views of its three parts copy nothing.
  const Matrix qkv = Matrix::Random(kTokens, (kHeads + 2 * kKeyHeads) * kHeadDim);
  const pr::ConstView fused(qkv, kHeads + 2 * kKeyHeads);
  const pr::Qkv in{.q = fused.heads({0, kHeads}),
                   .k = fused.heads({kHeads, kHeads + kKeyHeads}),
                   .v = fused.heads({kHeads + kKeyHeads, fused.heads()})};

  pr::Context cpu;
  const auto attend_from = [&](double position) {
    pr::Sequence prompt(convention);
    prompt.set_cursor(position);
    prompt.add(pr::text(kTokens));
    Matrix out(kTokens, kHeads * kHeadDim);
    pr::attend(cpu, in, prompt.angles(), {out, kHeads}, {.mask = pr::Mask::causal()});
    return out;
  };
  std::cout << "starting at 0 or at 4,000,000 changes the output by at most "
            << (attend_from(0) - attend_from(4'000'000)).cwiseAbs().maxCoeff() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
