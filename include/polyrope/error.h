#pragma once

#include <stdexcept>

namespace polyrope {

/// What every call throws on bad input. The message names the field, its value and what would be right.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace polyrope
