#pragma once

#include <filesystem>

#include "base/require.h"

namespace polyrope::cli {

/// Refuses to draw over the image that the drawing is made from, under any of its names.
inline void require_other_file(const std::filesystem::path& output, const std::filesystem::path& input) {
  std::error_code missing;
  require(!std::filesystem::equivalent(output, input, missing),
          "{} would replace the image that is read: give another name", output.string());
}

}  // namespace polyrope::cli
