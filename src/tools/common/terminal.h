#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

namespace polyrope::cli {

/// The bytes of the character that `text` begins with, if it can steer a terminal: C0, DEL, C1, or a change
/// of writing direction. Otherwise 0.
inline std::size_t control_length(std::string_view text) {
  const auto within = [&](std::string_view least, std::string_view most) {
    const std::string_view start = text.substr(0, least.size());
    return start.size() == least.size() && least <= start && start <= most;
  };
  if (' ' <= text[0] && text[0] <= '~') return 0;
  if (text[0] == '\0' || within("\x01", "\x1F") || text[0] == '\x7F') return 1;
  if (within("\xC2\x80", "\xC2\x9F")) return 2;
  return within("\xE2\x80\xAA", "\xE2\x80\xAE") || within("\xE2\x81\xA6", "\xE2\x81\xA9") ? 3 : 0;
}

/// Spells out control characters but those in `kept`, so that a file's name or contents cannot steer the
/// terminal.
inline std::string printable(std::string_view text, std::string_view kept = "") {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = !kept.contains(text[0]) ? control_length(text) : 0;
    if (length == 0) shown += text[0];
    for (const unsigned char byte : text.substr(0, length)) shown += fmt::format("\\x{:02x}", byte);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

/// Throws if anything that was written to standard output is lost, as on a full disk or a closed pipe.
inline void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::runtime_error("cannot write to standard output");
  }
}

/// Says nothing if `warning` is empty.
inline void warn(std::string_view warning) {
  if (!warning.empty()) fmt::print(stderr, "warning: {}\n", printable(warning));
}

}  // namespace polyrope::cli
