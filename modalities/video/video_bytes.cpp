#include "video/video_bytes.h"

#include "base/require.h"

namespace polyrope {

VideoBytes::VideoBytes(const std::filesystem::path& file) {
  std::error_code unreadable;
  require(exists(file, unreadable), "there is no such video file or folder of frames");
  require(is_regular_file(file, unreadable), "a video is read twice, so it cannot be a pipe; save it first");
  if (!file_.emplace(file, O_RDONLY).is_open()) fail("cannot open it: {}", system_cause());
}

Index VideoBytes::size() const { return file_ ? lseek(file_->number(), 0, SEEK_END) : std::ssize(*memory_); }

Index VideoBytes::read(Index offset, void* to, Index count) const {
  if (file_) return pread(file_->number(), to, count, offset);
  return offset < size() ? static_cast<Index>(memory_->copy(static_cast<char*>(to), count, offset)) : 0;
}

}  // namespace polyrope
