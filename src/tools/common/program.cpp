#include "tools/common/program.h"

namespace polyrope::cli {

int run(CLI::App& program, int argc, const char* const* argv) {
  const auto report = [&](std::string_view cause, int status) {
    fmt::print(stderr, "{}: {}\n", program.get_name(), printable(cause));
    return status;
  };
  try {
    program.set_version_flag("--version", POLYROPE_VERSION);
    try {
      program.parse(argc, argv);
    } catch (const CLI::Success& help) {
      program.exit(help);
    }
    flush_output();
    return 0;
  } catch (const CLI::ParseError& error) {
    return report(fmt::format("{} (see --help)", error.what()), 2);
  } catch (const Error& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}

}  // namespace polyrope::cli
