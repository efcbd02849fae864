// `polyrope plot` is a program of its own, so that the other commands start without its libraries.

#include "tools/plot/figures.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a misdeclared flag throws here
  namespace cli = polyrope::cli;
  CLI::App program("Draw a figure as SVG, PDF or PNG", "polyrope plot");
  cli::require_command(program, "A figure's name");
  cli::add_split(program);
  cli::add_coordinates(program);
  cli::add_decay(program);
  cli::add_lengths(program);
  cli::add_attention(program);
  cli::add_turning(program);
  cli::add_encodings(program);
  return cli::run(program, argc, argv);
}
