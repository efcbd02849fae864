#include "video/mp4_holes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace polyrope {
namespace {

/// A box begins with its size and its type, of 4 bytes each. If that size is 1, the true one follows in 8.
constexpr Index kLongHeaderBytes = 16;

/// Fewer than `count` at the end of the file.
std::string bytes_from(const Descriptor& file, Index offset, Index count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(file.number(), bytes.data(), bytes.size(), offset), 0));
  return bytes;
}

/// Nothing if `header` begins no box that fits in `room` bytes.
std::optional<Index> box_size(std::string_view header, Index room) {
  const auto big_endian = [](std::string_view digits) {
    std::uint64_t value = 0;
    for (const char digit : digits) value = value << 8 | static_cast<std::uint8_t>(digit);
    return static_cast<Index>(value);
  };
  const Index brief = big_endian(header.substr(0, 4));
  const Index size = brief == 1 ? big_endian(header.substr(8, 8)) : brief;
  const bool named = std::ranges::all_of(header.substr(4, 4), [](char c) { return c >= ' ' && c <= '~'; });
  return named && size >= 8 && size <= room ? std::optional(size) : std::nullopt;
}

/// A fragment is a `moof` box whose first child is an `mfhd` box of 16 bytes.
std::optional<Index> next_fragment(const Descriptor& file, Index from) {
  constexpr std::string_view kSignature{"moof\0\0\0\x10mfhd", 12};
  constexpr Index kChunk = 1 << 16;
  for (;; from += kChunk) {
    const std::string bytes = bytes_from(file, from + 4, kChunk + std::ssize(kSignature));
    if (const std::size_t at = bytes.find(kSignature); at != std::string::npos)
      return from + static_cast<Index>(at);
    if (std::ssize(bytes) <= kChunk) return std::nullopt;
  }
}

}  // namespace

std::vector<Span> find_mp4_holes(const Descriptor& file) {
  std::vector<Span> holes;
  if (bytes_from(file, 4, 4) != "ftyp") return holes;
  const Index file_size = lseek(file.number(), 0, SEEK_END);
  for (Index offset = 0;;) {
    const std::string header = bytes_from(file, offset, kLongHeaderBytes);
    if (std::ssize(header) < kLongHeaderBytes) return holes;
    if (const std::optional<Index> size = box_size(header, file_size - offset)) {
      offset += *size;
      continue;
    }
    const std::optional<Index> fragment = next_fragment(file, offset + kLongHeaderBytes);
    if (!fragment) return holes;
    holes.push_back({offset, *fragment});
    offset = *fragment;
  }
}

void bridge_mp4_holes(std::span<const Span> holes, Index offset, std::span<std::uint8_t> bytes) {
  auto hole = std::ranges::upper_bound(holes, offset - kLongHeaderBytes, {}, &Span::begin);
  for (; hole != holes.end() && hole->begin < offset + std::ssize(bytes); ++hole) {
    std::string header("\0\0\0\1free", 8);
    for (int shift = 56; shift >= 0; shift -= 8)
      header += static_cast<char>((hole->end - hole->begin) >> shift);
    for (Index at = 0; at < kLongHeaderBytes; ++at) {
      const Index place = hole->begin + at - offset;
      if (place >= 0 && place < std::ssize(bytes)) bytes[place] = static_cast<std::uint8_t>(header[at]);
    }
  }
}

}  // namespace polyrope
