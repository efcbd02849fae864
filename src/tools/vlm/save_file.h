#pragma once

#include <filesystem>

#include "tools/vlm/flags.h"

// The checks on --save, which come before the work. Without that flag, they do nothing.

namespace polyrope::cli {

/// Refuses a file that cannot be written, or that another flag names. It may be the file of --resume.
void require_savable(const AskFlags& flags);
/// Refuses to save over `other`, under any of its names.
void keep_from_saving(const AskFlags& flags, const std::filesystem::path& other);

}  // namespace polyrope::cli
