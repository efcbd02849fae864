// A screenshot with its tree: fewer image tokens, each element at the position of its patches, and a click.

#include <polyrope/layout_tokens.h>
#include <polyrope/patches.h>
#include <polyrope/selection.h>

#include <iostream>
#include <opencv2/core.hpp>

namespace pr = polyrope;

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: gui_screenshot IMAGE LAYOUT TEXT_TO_CLICK");
  const auto convention = pr::Convention::load("qwen3-vl");
  const cv::Mat screenshot = pr::read_image(argv[1]);
  const pr::Layout screen = pr::read_layout(argv[2], {.size = screenshot.size()});
  const pr::Grid grid = pr::to_patches(screenshot, convention).grid;

  pr::Sequence prompt(convention);
  prompt.add(pr::text(5));
  const pr::Anchor anchor{grid, prompt.cursor()};
  const pr::Span marks = prompt.add(pr::ruler(prompt, anchor));
  const pr::Span image = prompt.add(
      pr::keep(pr::image(grid), pr::select_tokens(screenshot, convention.pictures, {.layout = &screen})));
  const pr::Span elements = prompt.add(pr::boxes(pr::text_boxes(screen), anchor));
  std::cout << marks.size() << " ruler marks, " << image.size() << " of " << grid.tokens()
            << " image tokens, " << elements.size() << " elements\n";

  for (pr::Index i = 0; i < elements.size(); ++i) {
    if (screen.elements[i].text != argv[3]) continue;
    const pr::LayoutElement& target = screen.elements[screen.target_of(i).value_or(i)];
    const cv::Point2d click = target.click_point.value_or(target.box.centre());
    std::cout << "its token is at (t h w) = " << prompt.coordinates().row(elements.begin + i) << '\n'
              << "click the " << target.role << " at " << click << " in the screenshot, or "
              << screen.from_file.inverse()(click) << " in the file\n";
    return 0;
  }
  throw std::invalid_argument("no element has that text");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
