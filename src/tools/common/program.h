#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "polyrope/context.h"
#include "polyrope/error.h"
#include "tools/common/terminal.h"

namespace polyrope::cli {

using Json = nlohmann::ordered_json;

/// On one line, with every control character as an escape. Bytes that are not UTF-8, as a file's name may
/// have, become U+FFFD.
inline std::string to_text(const Json& value) {
  const auto dump = [&](bool ascii) { return value.dump(-1, ' ', ascii, Json::error_handler_t::replace); };
  const std::string text = dump(false);
  return printable(text) == text ? text : dump(true);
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

/// An option that takes one value each time that it is given.
inline CLI::Option* add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                                 const std::string& help) {
  return command.add_option(name, values, help + "; may be repeated")->allow_extra_args(false);
}

inline const std::map<std::string, Type> kPrecisions{
    {"f32", Type::kF32}, {"bf16", Type::kBf16}, {"int8", Type::kInt8}};
inline const std::map<std::string, Type> kCacheTypes{
    {"f32", Type::kF32}, {"bf16", Type::kBf16}, {"f16", Type::kF16}, {"int8", Type::kInt8}};

/// An option whose value is one of a few words.
template <class Target, class Value = Target>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  const auto choose = [&target, choices](const std::string& word) { target = choices.at(word); };
  return command.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(choices));
}

/// Parses the arguments, which runs the callbacks, and returns the exit status: 2 for bad input, 1 for any
/// other failure, each with one line on standard error.
int run(CLI::App& program, int argc, const char* const* argv);

}  // namespace polyrope::cli
