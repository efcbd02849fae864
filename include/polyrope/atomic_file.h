#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>

namespace polyrope {

/// Replaces `file` with what `write` puts into the stream, or not at all: the bytes go to a temporary file
/// beside it, which is synced and then renamed. If a write fails or `write` throws, the previous file is
/// intact and nothing else is left. A symbolic link is followed, and an existing file keeps its permissions.
void write_atomically(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write);

}  // namespace polyrope
