#include <algorithm>

#include "base/bounds.h"
#include "polyrope/layout_tokens.h"

namespace polyrope {

std::vector<TextBox> text_boxes(const Layout& layout,
                                const std::function<Index(const LayoutElement&)>& tokens_of) {
  const Transform to_fractions = Transform::resize(layout.size, {1, 1});
  std::vector<TextBox> result;
  result.reserve(layout.elements.size());
  for (const LayoutElement& element : layout.elements) {
    const Box box = to_fractions(element.box) & Box::of({1, 1});
    result.push_back(
        {box.left, box.top, box.right, box.bottom, tokens_of ? tokens_of(element) : 1, element.depth});
  }
  return result;
}

Segment ruler(const Sequence& prompt, const Anchor& screenshot, const RulerOptions& options) {
  const Convention& convention = prompt.convention();
  const Rule rule = convention.placement.image.rule;
  require(
      convention.axes().size() > 1 &&
          (rule == Rule::kGrid || rule == Rule::kReset || rule == Rule::kDiagonal || rule == Rule::kCentred),
      "a ruler needs an axis for rows and one for columns, but {} places images otherwise", convention.name);
  require_within("every", options.every, 1, kDefaultTokenLimit);
  Sequence corner(convention);
  corner.set_cursor(screenshot.cursor);
  corner.add(keep(image(screenshot.grid), {0}));

  const Index token_side = convention.pictures.patch * convention.pictures.merge;
  std::vector<double> cells;  // of each token
  for (Index cell = 0; cell < std::max(screenshot.grid.rows, screenshot.grid.columns);
       cell += options.every) {
    const Index tokens = options.tokens_of ? options.tokens_of(cell * token_side) : 1;
    require_within("a mark's count of tokens", tokens, 0, kDefaultTokenLimit - std::ssize(cells));
    cells.insert(cells.end(), tokens, cell);
  }
  Coordinates marks = corner.coordinates().replicate(std::ssize(cells), 1);
  marks.colwise() += Eigen::VectorXd::Map(cells.data(), marks.rows());
  return placed(std::move(marks), prompt.cursor());
}

}  // namespace polyrope
