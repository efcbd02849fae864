// Tesseract's words with no image: each token is placed by its order, and by its word's place and size.

#include <polyrope/attention.h>
#include <polyrope/layout_tokens.h>

#include <iostream>

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: ocr_page TSV_OR_HOCR");
  const auto convention = pr::Convention::load("layout");
  // A tokenizer would count the tokens, and collect their ids.
  const auto four_bytes_a_token = [](const pr::LayoutElement& word) {
    return (std::ssize(word.text) + 3) / 4;
  };

  pr::Sequence document(convention);
  for (const pr::Layout& page : pr::read_pages(argv[1])) {
    const pr::Span slots = document.add(pr::boxes(pr::text_boxes(page, four_bytes_a_token)));
    std::cout << page.elements.size() << " words make " << slots.size() << " tokens\n";
    if (slots.empty()) continue;
    std::cout << page.elements.back().text << " ends at (t x y width height depth) = "
              << document.coordinates().row(slots.end - 1).array().round() << '\n';
  }

  const auto random = [&] { return Matrix::Random(document.tokens(), convention.rotary.head_dim); };
  const Matrix q = random(), k = random(), v = random();
  Matrix out(q.rows(), q.cols());
  pr::Context cpu;
  pr::attend(cpu, {{q, 1}, {k, 1}, {v, 1}}, document.angles(), {out, 1});
  std::cout << "the output has " << out.rows() << " tokens\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
