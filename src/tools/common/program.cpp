#include "tools/common/program.h"

// The rest of CLI11, which prints help. It is compiled here for all programs.
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace polyrope::cli {

std::string to_text(const Json& value) {
  const auto dump = [&](bool ascii) { return value.dump(-1, ' ', ascii, Json::error_handler_t::replace); };
  const std::string text = dump(false);
  return printable(text) == text ? text : dump(true);
}

void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON value");
}

void add_threads_option(CLI::App& command, ContextOptions& options) {
  command.add_option("--threads", options.threads, "Default: every core")
      ->check(CLI::Range(1, 1024).description(""));
}

CLI::Option* add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                          const std::string& help) {
  return command.add_option(name, values, help + "; may be repeated")->allow_extra_args(false);
}

CLI::Option* add_word(CLI::App& command, const std::string& name, const std::vector<std::string>& words,
                      const std::function<void(const std::string&)>& choose, const std::string& help) {
  return command.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(words));
}

CLI::App& add_subcommand(CLI::App& program, const std::string& name, const std::string& summary) {
  return *program.add_subcommand(name, summary);
}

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
