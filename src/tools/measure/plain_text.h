#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/mapped_file.h"
#include "base/strip.h"

namespace polyrope::cli {

/// A file without its byte-order mark, and with line feeds for line ends.
inline std::string read_plain_text(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  std::string_view bytes = without_bom(mapped.text());
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : 1)) {
    text += bytes[0] == '\r' ? '\n' : bytes[0];
  }
  return text;
}

}  // namespace polyrope::cli
