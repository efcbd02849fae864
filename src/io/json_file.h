#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/mapped_file.h"
#include "io/naming_file.h"

namespace polyrope {

/// Parses a JSON file of any size and returns what `interpret` makes of it. Every refusal names the file.
template <class Interpret>
auto read_json(const std::filesystem::path& file, const Interpret& interpret) {
  const auto shallow = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
    constexpr int kMaxDepth = 64;  // copying and printing a value recurse
    require(depth < kMaxDepth, "the nesting is past the limit of {} levels", kMaxDepth);
    return true;
  };
  const MappedFile mapped(file);
  return naming_file(file, [&] {
    try {
      const auto* text = reinterpret_cast<const char*>(mapped.bytes().data());
      const nlohmann::json json = nlohmann::json::parse(text, text + mapped.bytes().size(), shallow);
      return interpret(json);
    } catch (const nlohmann::json::exception& error) {
      fail("{}", error.what());
    }
  });
}

}  // namespace polyrope
