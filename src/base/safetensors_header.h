#pragma once

#include <expected>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "polyrope/view.h"

namespace polyrope {

/// Each tensor's Safetensors::matrix_shape(), or why it has none.
using TensorShapes = std::map<std::string, std::expected<Shape, std::string>>;

/// From the JSON header of a safetensors file in which `data_bytes` follow it. Both refuse what Safetensors
/// does.
TensorShapes parse_tensor_shapes(std::string_view header, Index data_bytes);
TensorShapes read_tensor_shapes(const std::filesystem::path& file);

}  // namespace polyrope
