#pragma once

#include <optional>

#include "polyrope/layout.h"
#include "tools/common/program.h"
#include "tools/plot/attended.h"
#include "tools/plot/canvas.h"

namespace polyrope::cli {

/// Draws one token's attention over each panel's image, and lists the layout's most attended elements.
/// Returns the numbers that were drawn.
Json draw_heat_maps(Canvas& canvas, const Attended& attended, const std::optional<Layout>& layout,
                    bool logarithmic);

}  // namespace polyrope::cli
