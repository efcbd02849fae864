#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "tools/common/commands.h"

namespace polyrope::cli {

void add_plot(CLI::App& program, char** argv) {
  CLI::App* command = program.add_subcommand("plot", "Draw a figure as SVG, PDF or PNG");
  command->prefix_command()->set_help_flag();  // every argument is the other program's
  command->callback([argv] {
    const std::filesystem::path other =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("polyrope-plot");
    execv(other.c_str(), argv + 1);
    throw std::system_error(errno, std::generic_category(), "cannot run " + other.string());
  });
}

}  // namespace polyrope::cli
