#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

static_assert(std::endian::native == std::endian::little, "files are little-endian, as memory is");

/// Writes a signature, then any binary body, then a seal: the CRC-32 of all before it, and the signature
/// again.
class SealedWriter {
 public:
  SealedWriter(std::ostream& out, std::string_view signature);

  template <class T>
  void write(std::span<T> values) {
    write_bytes(std::as_bytes(values));
  }
  void integer(std::int64_t value) { write(std::span(&value, 1)); }
  void real(double value) { write(std::span(&value, 1)); }
  /// Returns the value, for what is written only if it is set.
  bool flag(bool value) {
    integer(value ? 1 : 0);
    return value;
  }
  template <class T>
  void list(std::span<T> values) {
    integer(std::ssize(values));
    write(values);
  }
  void text(std::string_view value) { list(std::span(value)); }
  void seal();

 private:
  void write_bytes(std::span<const std::byte> bytes);

  std::ostream& out_;
  std::string_view signature_;
  std::uint32_t checksum_ = 0;
};

/// Reads the body of such a file. Its errors say what is wrong, and leave naming the file to the caller.
class SealedReader {
 public:
  /// Checks both signatures and the checksum. `kind` is what the file should be: "a polyrope cache".
  SealedReader(const std::filesystem::path& file, std::string_view signature, std::string_view kind);

  template <class T>
  void read(std::span<T> values) {
    read_bytes(std::as_writable_bytes(values));
  }
  /// Throws, naming `what`, unless the integer lies in [least, most].
  Index integer(std::string_view what, Index least, Index most);
  /// A count of things that take `bytes_each` of what is left, so that it is safe to allocate for.
  Index count(std::string_view what, Index bytes_each) { return integer(what, 0, left_ / bytes_each); }
  double real();
  bool flag() { return integer("a flag", 0, 1) == 1; }
  template <class T>
  std::vector<T> list() {
    std::vector<T> values(count("a list's length", sizeof(T)));
    read(std::span(values));
    return values;
  }
  std::string text(std::string_view what) {
    std::string value(count(what, 1), '\0');
    read(std::span(value));
    return value;
  }
  /// Reads a format's version, and refuses one past `latest`.
  Index version(Index latest);
  Index bytes_left() const { return left_; }
  void require_end() const;

 private:
  void read_bytes(std::span<std::byte> bytes);

  std::ifstream in_;
  Index left_ = 0;
};

}  // namespace polyrope
