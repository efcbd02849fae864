#pragma once

#include <memory>
#include <string>

#include "tools/common/program.h"

namespace polyrope::cli {

/// A command is a struct that holds its flags, with add_to(CLI::App&) to declare them and run() to do the
/// job.
template <class Command>
void add_command(CLI::App& program, const std::string& name, const std::string& summary) {
  const auto command = std::make_shared<Command>();
  command->add_to(*add_subcommand(program, name, summary).callback([command] { command->run(); }));
}

/// Unlike require_subcommand(1), this lets a mistyped command be named as the cause.
inline void require_command(CLI::App& program, const std::string& what) {
  program.require_subcommand(0, 1);
  program.callback([&program, what] {
    if (program.get_subcommands().empty()) throw CLI::RequiredError(what);
  });
}

}  // namespace polyrope::cli
