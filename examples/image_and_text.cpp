// An image from a file between two runs of text, placed as Qwen2.5-VL places it.

#include <polyrope/attention.h>
#include <polyrope/patches.h>
#include <polyrope/sequence.h>

#include <iostream>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: image_and_text IMAGE");
  const auto convention = pr::Convention::load("qwen2.5-vl");
  const pr::Patches photo = pr::to_patches(pr::read_image(argv[1]), convention);

  pr::Sequence prompt(convention);
  prompt.add(pr::text(5));
  const pr::Span image = prompt.add(pr::image(photo.grid));
  prompt.add(pr::text(7));

  // In a model, the image's rows would come from a vision encoder that reads photo.values.
  constexpr int kHeads = 4;
  const auto random = [&] { return Matrix::Random(prompt.tokens(), kHeads * convention.rotary.head_dim); };
  const Matrix q = random(), k = random(), v = random();
  Matrix out(q.rows(), q.cols());
  pr::Context cpu;
  pr::attend(cpu, {{q, kHeads}, {k, kHeads}, {v, kHeads}}, prompt.angles(), {out, kHeads},
             {.mask = pr::Mask::causal()});

  std::cout << photo.values.rows() << " patches make " << photo.grid.rows << " x " << photo.grid.columns
            << " tokens\n"
            << "the last of them is at (t h w) = " << prompt.coordinates().row(image.end - 1) << '\n'
            << "the output has " << out.rows() << " tokens, and the next position is " << prompt.cursor()
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
