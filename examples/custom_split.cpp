// An axis split of your own, and rotation without attention.

#include <polyrope/rotate.h>
#include <polyrope/sequence.h>

#include <iostream>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

int main() try {
  // 12 of the 16 channels rotate, in adjacent pairs that are interleaved among the axes: t h w t h w.
  const pr::Convention convention{.rotary = {.head_dim = 16,
                                             .base = 100,
                                             .sections = {{"t", 2}, {"h", 2}, {"w", 2}},
                                             .order = pr::Order::kInterleaved,
                                             .pairing = pr::Pairing::kAdjacent,
                                             .width = 12}};
  std::cout << "radians per unit, a row for each axis:\n" << convention.table().frequencies << "\n\n";

  pr::Sequence sequence(convention);
  sequence.add(pr::image({.rows = 2, .columns = 3}));
  const pr::Angles angles = sequence.angles();

  pr::Context cpu;
  Matrix keys = Matrix::Ones(sequence.tokens(), 16);
  pr::rotate(cpu, angles, {keys, 1});
  std::cout << "a key of ones in row 0, column 1 rotates on the w pairs alone:\n"
            << keys.row(1).format({2, Eigen::DontAlignCols}) << "\n\n";

  pr::unrotate(cpu, angles, {keys, 1});
  std::cout << "rotated back, it is " << (keys.isOnes() ? "all ones again" : "changed") << "\n\n"
            << "saved to a file, this is a --model for the polyrope program:\n"
            << convention.to_json() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
