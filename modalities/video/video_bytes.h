#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "polyrope/types.h"

namespace polyrope {

/// A video's bytes, in a file or in memory. Several readers may share them.
class VideoBytes {
 public:
  explicit VideoBytes(const std::filesystem::path& file);
  explicit VideoBytes(std::shared_ptr<const std::string> memory) : memory_(std::move(memory)) {}

  /// Null for a file.
  const std::string* memory() const { return memory_.get(); }
  Index size() const;
  /// As pread(): it returns how many bytes there were, or -1 with errno set.
  Index read(Index offset, void* to, Index count) const;

 private:
  std::optional<Descriptor> file_;
  std::shared_ptr<const std::string> memory_;
};

}  // namespace polyrope
