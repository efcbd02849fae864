#include "tools/plot/plot.h"
#include "tools/polyrope/subcommands.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a misdeclared flag throws here
  namespace cli = polyrope::cli;
  CLI::App program("Multi-axis rotary position embedding with fused CPU attention", "polyrope");
  cli::require_command(program, "A command");
  cli::add_describe(program);
  cli::add_positions(program);
  cli::add_rotate(program);
  cli::add_attend(program);
  cli::add_diagnose(program);
  cli::add_layout(program);
  cli::add_figures(cli::add_subcommand(program, "plot", "Draw a figure as SVG, PDF or PNG"));
  cli::add_bench(program);
  return cli::run(program, argc, argv);
}
