#include "tools/plot/plot.h"

#include "tools/plot/figures.h"

namespace polyrope::cli {

void add_figures(CLI::App& plot) {
  require_command(plot, "A figure's name");
  add_split(plot);
  add_coordinates(plot);
  add_decay(plot);
  add_score_map(plot);
  add_lengths(plot);
  add_attention(plot);
  add_rotation(plot);
  add_encodings(plot);
}

}  // namespace polyrope::cli
