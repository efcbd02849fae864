#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace polyrope::vlm {

/// A box or a point as a grounding model wrote it, in the model's own units.
struct Mention {
  std::string label;
  /// x1, y1, x2, y2. A point is both corners.
  std::array<double, 4> corners;
};

/// Without what is inside <think>, or in a "Thought:" before an "Action:".
std::string without_reasoning(std::string_view answer);

/// Those of an answer, in order, without the ones in its reasoning. marks.h lists the forms that are read.
std::vector<Mention> find_mentions(std::string_view answer);

}  // namespace polyrope::vlm
