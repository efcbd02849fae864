#pragma once

#include <functional>
#include <string>
#include <vector>

#include "polyrope/layout.h"
#include "polyrope/sequence.h"

namespace polyrope {

/// A layout's elements, ready for boxes(). `tokens_of` is called once for each, in order, so it may collect
/// the ids as it counts them; 0 leaves an element out. Default: one token each.
std::vector<TextBox> text_boxes(const Layout& layout,
                                const std::function<Index(const LayoutElement&)>& tokens_of = {});

struct RulerOptions {
  /// The rows or columns from one mark to the next.
  Index every = 8;
  /// Called once for each mark, in order, with its distance from the corner in pixels of the resized image.
  /// Default: one token each.
  std::function<Index(Index pixel)> tokens_of;
};

/// Marks along a screenshot's longer side. Mark i has the coordinates of the first patch plus i, so it shares
/// a position with row i and with column i. The cursor stays, so a ruler may come before the image or
/// after.
Segment ruler(const Sequence& prompt, const Anchor& screenshot, const RulerOptions& options = {});

}  // namespace polyrope
