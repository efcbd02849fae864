#pragma once

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <cstdio>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/context.h"
#include "polyrope/error.h"
#include "tools/common/terminal.h"

namespace polyrope::cli {

using Json = nlohmann::ordered_json;

/// On one line, with every control character as an escape. Bytes that are not UTF-8, as a file's name may
/// have, become U+FFFD.
std::string to_text(const Json& value);

void add_json_flag(CLI::App& command, bool& json);

void add_threads_option(CLI::App& command, ContextOptions& options);

/// An option whose values are parted by commas.
template <class Value>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<Value>& values,
                      const std::string& help) {
  return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
}

/// An option that takes one value each time that it is given.
CLI::Option* add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                          const std::string& help);

inline const std::map<std::string, Type> kPrecisions{
    {"f32", Type::kF32}, {"bf16", Type::kBf16}, {"int8", Type::kInt8}};
inline const std::map<std::string, Type> kCacheTypes{
    {"f32", Type::kF32}, {"bf16", Type::kBf16}, {"f16", Type::kF16}, {"int8", Type::kInt8}};

/// An option whose value is one of a few words.
CLI::Option* add_word(CLI::App& command, const std::string& name, const std::vector<std::string>& words,
                      const std::function<void(const std::string&)>& choose, const std::string& help);

/// The same, where each word stands for a value.
template <class Target, class Value = Target>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  const auto choose = [&target, choices](const std::string& word) { target = choices.at(word); };
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.push_back(choice.first);
  return add_word(command, name, words, choose, help);
}

CLI::App& add_subcommand(CLI::App& program, const std::string& name, const std::string& summary);

/// Parses the arguments, which runs the callbacks, and returns the exit status: 2 for bad input, 1 for any
/// other failure, each with one line on standard error.
int run(CLI::App& program, int argc, const char* const* argv);

}  // namespace polyrope::cli
