#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/descriptor.h"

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
  /// Copies bytes from `offset` on without touching the mapping. If the file has been cut short or written to
  /// since it was opened, this throws, where the mapping would raise SIGBUS or mix two versions.
  void read(std::size_t offset, std::span<std::byte> to) const;

 private:
  Descriptor source_;
  struct stat opened_{};
  std::span<std::byte> bytes_;
};

}  // namespace polyrope
