#pragma once

#include <vector>

#include "polyrope/layout.h"

namespace polyrope::layout {

/// Sets the click_point of each interactive element. Returns those that no click reaches, which get none.
/// Past a bound on its work, it sets the page's warning and leaves the rest without a point.
std::vector<Index> find_click_points(Layout& page);

}  // namespace polyrope::layout
