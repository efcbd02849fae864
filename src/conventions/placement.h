#pragma once

#include <string_view>

#include "polyrope/placement.h"

namespace polyrope {

/// Whether a rule reads the field of GridPlacement that has this name.
bool rule_reads(const GridPlacement& rule, std::string_view key);

}  // namespace polyrope
