#include "video/mp4_holes.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <string_view>

namespace polyrope {
namespace {

/// A box begins with its size and its type, of 4 bytes each. If that size is 1, the true one follows in 8.
constexpr Index kLongHeaderBytes = 16;
/// A fragment is a `moof` box whose first child is an `mfhd` box of 16 bytes.
constexpr std::string_view kFragmentSignature{"moof\0\0\0\x10mfhd", 12};
/// Room for the tables of millions of frames.
constexpr Index kMaxMoofBytes = 1 << 26;

/// Fewer than `count` at the end of the file.
std::string bytes_from(const VideoBytes& file, Index offset, Index count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max<Index>(file.read(offset, bytes.data(), count), 0));
  return bytes;
}

Index big_endian(std::string_view digits) {
  std::uint64_t value = 0;
  for (const char digit : digits) value = value << 8 | static_cast<std::uint8_t>(digit);
  return static_cast<Index>(value);
}

/// Nothing if `header` begins no box that fits in `room` bytes.
std::optional<Index> box_size(std::string_view header, Index room) {
  if (header.size() < 8) return std::nullopt;
  const Index brief = big_endian(header.substr(0, 4));
  const Index size = brief == 1 ? big_endian(header.substr(8, 8)) : brief;
  const bool named = std::ranges::all_of(header.substr(4, 4), [](char c) { return c >= ' ' && c <= '~'; });
  return named && size >= 8 && size <= room ? std::optional(size) : std::nullopt;
}

/// A `trun` box has flags, a count, and a row for each sample. Each flag adds a field of 4 bytes.
bool is_whole_sample_table(std::string_view box, Index file_size) {
  constexpr unsigned kHeaderFields = 0x005, kRowFields = 0xF00, kDuration = 0x100, kSize = 0x200;
  if (box.size() < 16) return false;
  const auto flags = static_cast<unsigned>(big_endian(box.substr(8, 4)));
  const auto bytes_of = [&](unsigned fields) { return Index{4} * std::popcount(flags & fields); };
  const Index first = 16 + bytes_of(kHeaderFields), row = bytes_of(kRowFields);
  const Index end = first + big_endian(box.substr(12, 4)) * row;
  const bool zeroed = flags == 0 && end < std::ssize(box);
  if (zeroed || end > std::ssize(box)) return false;
  for (Index at = first; (flags & kSize) != 0 && at < end; at += row) {
    const Index sample_size = big_endian(box.substr(at + bytes_of(kDuration), 4));
    if (sample_size == 0 || sample_size > file_size) return false;
  }
  return true;
}

/// Whether the boxes in a `moof` box, and those in each of its `traf` boxes, follow each other to its end.
bool is_whole_fragment(std::string_view moof, Index file_size) {
  for (moof.remove_prefix(8); moof.size() >= 8;) {
    const std::optional<Index> size = box_size(moof, std::ssize(moof));
    const std::string_view type = moof.substr(4, 4);
    if (!size || (type == "trun" && !is_whole_sample_table(moof.substr(0, *size), file_size))) return false;
    moof.remove_prefix(type == "traf" ? 8 : *size);
  }
  return true;
}

std::optional<Index> next_fragment(const VideoBytes& file, Index from) {
  constexpr Index kChunk = 1 << 16;
  for (;; from += kChunk) {
    const std::string bytes = bytes_from(file, from + 4, kChunk + std::ssize(kFragmentSignature));
    if (const std::size_t at = bytes.find(kFragmentSignature); at != std::string::npos)
      return from + static_cast<Index>(at);
    if (std::ssize(bytes) <= kChunk) return std::nullopt;
  }
}

}  // namespace

std::vector<Span> find_mp4_holes(const VideoBytes& file) {
  std::vector<Span> holes;
  if (bytes_from(file, 4, 4) != "ftyp") return holes;
  const Index file_size = file.size();
  for (Index offset = 0;;) {
    const std::string header = bytes_from(file, offset, kLongHeaderBytes);
    if (std::ssize(header) < kLongHeaderBytes) return holes;
    const std::optional<Index> size = box_size(header, file_size - offset);
    const bool moof = header.substr(4, 4) == "moof";
    if (size && (!moof ||
                 (*size <= kMaxMoofBytes && is_whole_fragment(bytes_from(file, offset, *size), file_size)))) {
      offset += *size;
      continue;
    }
    const std::optional<Index> fragment = next_fragment(file, offset + kLongHeaderBytes);
    if (!fragment && !moof) return holes;
    holes.push_back({offset, fragment.value_or(file_size)});
    offset = holes.back().end;
  }
}

// FFmpeg takes a table at any depth and in boxes of several names, so this searches all but the media data.
Index stated_mp4_samples(std::string_view file) {
  Index samples = 0;
  while (!file.empty()) {
    const std::optional<Index> size = box_size(file, std::ssize(file));
    const std::string_view box = file.substr(0, size.value_or(std::ssize(file)));
    file.remove_prefix(box.size());
    if (box.size() < 8 || box.substr(4, 4) == "mdat") continue;
    for (const auto& [type, count_at] : {std::pair{"stsz", 12}, {"trun", 8}}) {
      for (std::size_t at = box.find(type); at < box.size(); at = box.find(type, at + 1)) {
        samples += big_endian(box.substr(std::min(at + count_at, box.size()), 4));
      }
    }
  }
  return samples;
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
