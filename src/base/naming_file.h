#pragma once

#include <filesystem>

#include "base/require.h"

namespace polyrope {

/// Returns work(), and puts the file's name before the message of any Error that it throws.
template <class Work>
auto naming_file(const std::filesystem::path& file, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace polyrope
