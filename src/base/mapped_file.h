#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace polyrope {

/// A whole regular file, mapped for reading.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }
  /// Takes the pages under `part` out of this process's memory. Reading them brings them back.
  void release(std::span<const std::byte> part) const;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace polyrope
