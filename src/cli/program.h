#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "polyrope/context.h"
#include "polyrope/error.h"

namespace polyrope::cli {

using Json = nlohmann::ordered_json;

/// The bytes of the character that `text` begins with, if it can steer a terminal: C0, DEL, C1, or a change
/// of writing direction. Otherwise 0.
inline std::size_t control_length(std::string_view text) {
  const auto within = [&](std::string_view least, std::string_view most) {
    const std::string_view start = text.substr(0, least.size());
    return start.size() == least.size() && least <= start && start <= most;
  };
  if (text[0] == '\0' || within("\x01", "\x1F") || text[0] == '\x7F') return 1;
  if (within("\xC2\x80", "\xC2\x9F")) return 2;
  return within("\xE2\x80\xAA", "\xE2\x80\xAE") || within("\xE2\x81\xA6", "\xE2\x81\xA9") ? 3 : 0;
}

/// Spells out control characters but those in `kept`, so that a file's name or contents cannot steer the
/// terminal.
inline std::string printable(std::string_view text, std::string_view kept = "") {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = kept.find(text[0]) == std::string_view::npos ? control_length(text) : 0;
    if (length == 0) shown += text[0];
    for (const unsigned char byte : text.substr(0, length)) shown += fmt::format("\\x{:02x}", byte);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

/// Says nothing if `warning` is empty.
inline void warn(std::string_view warning) {
  if (!warning.empty()) fmt::print(stderr, "warning: {}\n", printable(warning));
}

/// On one line. Bytes that are not UTF-8, as a file's name may have, become U+FFFD.
inline std::string to_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON value");
}

inline void add_threads_option(CLI::App& command, ContextOptions& options) {
  command.add_option("--threads", options.threads, "Default: every core")
      ->check(CLI::Range(1, 1024).description(""));
}

/// An option whose values are parted by commas.
template <class Value>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<Value>& values,
                      const std::string& help) {
  return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
}

/// An option whose value is one of a few words.
template <class Target, class Value = Target>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  const auto choose = [&target, choices](const std::string& word) { target = choices.at(word); };
  return command.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(choices));
}

/// Parses the arguments, which runs the callbacks, and returns the exit status: 2 for bad input, 1 for any
/// other failure, each with one line on standard error.
inline int run(CLI::App& program, int argc, const char* const* argv) {
  const auto report = [&](std::string_view cause, int status) {
    fmt::print(stderr, "{}: {}\n", program.get_name(), printable(cause));
    return status;
  };
  try {
    program.parse(argc, argv);
    return std::fflush(stdout) == 0 ? 0 : report("cannot write to standard output", 1);
  } catch (const CLI::Success& help) {
    return program.exit(help);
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
