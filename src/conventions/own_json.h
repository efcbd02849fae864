#pragma once

#include <array>
#include <string>

#include "base/field.h"
#include "polyrope/convention.h"

namespace polyrope {

/// Reads a document in polyrope's own format, unvalidated.
Convention read_own_json(const Field& document);
/// The shortest document for a convention.
std::string json_without_defaults(const Convention& convention);
/// Reads a value for each colour channel.
std::array<double, 3> read_channels(const Field& field);

}  // namespace polyrope
