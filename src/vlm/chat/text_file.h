#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/descriptor.h"
#include "base/require.h"

namespace polyrope::vlm {

/// All of a file or a pipe. It stops reading as soon as it is past the limit.
inline std::string read_text_file(const std::filesystem::path& file, std::size_t max_bytes) {
  std::ifstream in(file, std::ios::binary);
  std::string text, chunk(std::size_t{1} << 16, '\0');
  while (in.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    text.append(chunk, 0, in.gcount());
    require(text.size() <= max_bytes, "{}: it is past the limit of {} MiB", file.string(), max_bytes >> 20);
  }
  require(in.eof(), "cannot read {}: {}", file.string(), system_cause());
  return text;
}

}  // namespace polyrope::vlm
