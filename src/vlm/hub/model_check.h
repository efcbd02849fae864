#pragma once

#include <filesystem>

#include "polyrope/vlm/hub.h"

namespace polyrope::vlm {

/// Runs `check`, and returns whether it had Model::check() accept `folder`. Only such a caller means to load
/// the model: another may want a checkpoint with other tensors, such as a classifier's.
bool checks_as_model(const CheckpointCheck& check, const std::filesystem::path& folder);

/// Model::check() calls this for a folder that it accepts.
void note_model_check(const std::filesystem::path& folder);

}  // namespace polyrope::vlm
