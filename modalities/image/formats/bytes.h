#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "base/require.h"
#include "polyrope/types.h"

namespace polyrope::image_formats {

inline constexpr const char* kCutShort = "the file is cut short";

inline const std::uint8_t* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

inline std::string_view as_chars(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Throws unless all `size` bytes are there.
inline std::string_view bytes_at(std::string_view bytes, Index at, Index size) {
  require(size >= 0 && size <= std::ssize(bytes) - at, kCutShort);
  return bytes.substr(at, size);
}

/// An unsigned number of at most 4 bytes.
inline Index number_at(std::string_view bytes, Index at, Index size, std::endian order) {
  const std::uint8_t* digits = unsigned_data(bytes_at(bytes, at, size));
  Index value = 0;
  for (Index i = 0; i < size; ++i) value = value << 8 | digits[order == std::endian::big ? i : size - 1 - i];
  return value;
}

}  // namespace polyrope::image_formats
