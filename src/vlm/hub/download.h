#pragma once

#include <filesystem>
#include <string>

#include "polyrope/vlm/hub.h"

namespace polyrope::vlm {

/// Brings the files that polyrope needs of a model's revision into the cache, and returns their folder.
std::filesystem::path download_checkpoint(const std::string& id, const Hub& hub, const Progress& progress,
                                          const CheckpointCheck& check);

}  // namespace polyrope::vlm
