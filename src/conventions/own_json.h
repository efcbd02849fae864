#pragma once

#include <array>

#include "base/field.h"
#include "polyrope/convention.h"

namespace polyrope {

/// Reads a document in polyrope's own format, unvalidated.
Convention read_own_json(const Field& document);
/// Reads a value for each colour channel.
std::array<double, 3> read_channels(const Field& field);

}  // namespace polyrope
