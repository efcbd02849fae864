#pragma once

#include <CLI/App.hpp>

namespace polyrope::cli {

/// Gives the `plot` command a subcommand for each figure. In a build without librsvg, it makes the command
/// say how to get them.
void add_figures(CLI::App& plot);

}  // namespace polyrope::cli
