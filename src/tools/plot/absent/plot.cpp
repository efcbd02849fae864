// Stands in for the figures in a build that has none.

#include "tools/plot/plot.h"

#include <stdexcept>

namespace polyrope::cli {

void add_figures(CLI::App& plot) {
  plot.description(plot.get_description() + " (not in this build)");
  plot.allow_extras()->set_help_flag();  // whatever follows gets the same answer
  plot.callback([] {
    throw std::runtime_error(
        "this build has no plot command: install librsvg (on Debian, librsvg2-dev), and build again with "
        "-DPOLYROPE_PLOT=ON");
  });
}

}  // namespace polyrope::cli
