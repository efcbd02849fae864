#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

#include "base/mapped_file.h"
#include "base/naming_file.h"

namespace polyrope {

/// Far past any file of settings, and small enough that a wrong file is refused at once.
inline constexpr std::size_t kMaxSettingsBytes = std::size_t{16} << 20;
/// For files that list tokens. The largest released ones have about 35 MB.
inline constexpr std::size_t kMaxTokenizerBytes = std::size_t{256} << 20;

/// Refuses text that is not JSON. One that is too long, too deep or too full is refused before a tree is
/// built.
nlohmann::json parse_json(std::string_view text, std::size_t max_bytes = kMaxSettingsBytes);

/// Parses a JSON file and returns what `interpret` makes of it. Every refusal names the file.
template <class Interpret>
auto read_json(const std::filesystem::path& file, const Interpret& interpret,
               std::size_t max_bytes = kMaxSettingsBytes) {
  const MappedFile mapped(file);
  return naming_file(file, [&] {
    try {
      return interpret(parse_json(mapped.text(), max_bytes));
    } catch (const nlohmann::json::exception& error) {
      fail("{}", error.what());
    }
  });
}

}  // namespace polyrope
