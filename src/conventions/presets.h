#pragma once

#include <span>
#include <string_view>

#include "polyrope/convention.h"

namespace polyrope {

/// A named convention. `json` is a config.json or a convention's own JSON, and is read as a file would be.
struct Preset {
  std::string_view name;
  std::string_view json;
  /// Fills in numbers that are too many to write out.
  void (*finish)(Convention&) = nullptr;
};

std::span<const Preset> all_presets();

}  // namespace polyrope
