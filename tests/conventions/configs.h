#pragma once

#include <string>

#include "polyrope/convention.h"

namespace polyrope::testing {

inline std::string config_of(const std::string& type, const std::string& keys) {
  return R"({"model_type": ")" + type + R"(", )" + keys + "}";
}

inline Convention read(const std::string& type, const std::string& keys) {
  return Convention::from_json(config_of(type, keys));
}

}  // namespace polyrope::testing
