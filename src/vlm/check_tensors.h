#pragma once

#include <filesystem>
#include <string>

#include "base/safetensors_header.h"

namespace polyrope::vlm {

/// Refuses what Model::load() would refuse of the names and shapes of a checkpoint's tensors. `folder` has
/// its settings, and `name` is for messages.
void check_tensors(const std::filesystem::path& folder, const std::string& name, TensorShapes shapes);

}  // namespace polyrope::vlm
