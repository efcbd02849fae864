#pragma once

#include <span>
#include <string_view>

namespace polyrope {

/// A document that Convention::load() could as well read from a file.
struct Preset {
  std::string_view name;
  std::string_view json;
};

std::span<const Preset> all_presets();

}  // namespace polyrope
