#include "base/mapped_file.h"

#include <sys/mman.h>

#include "base/require.h"

namespace polyrope {

// Without O_NONBLOCK, a pipe with no writer would block.
MappedFile::MappedFile(const std::filesystem::path& file) : source_(file, O_RDONLY | O_NONBLOCK) {
  if (!source_.is_open() || fstat(source_.number(), &opened_) != 0) {
    fail("cannot read {}: {}", file.string(), system_cause());
  }
  require(S_ISREG(opened_.st_mode), "cannot read {}: it is not a regular file", file.string());
  if (opened_.st_size == 0) return;

  void* start = mmap(nullptr, opened_.st_size, PROT_READ, MAP_PRIVATE, source_.number(), 0);
  if (start == MAP_FAILED) fail("cannot map {}: {}", file.string(), system_cause());
  bytes_ = {static_cast<std::byte*>(start), static_cast<std::size_t>(opened_.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  const std::ptrdiff_t offset = part.data() - bytes_.data();
  const std::ptrdiff_t into_page = offset % sysconf(_SC_PAGESIZE);
  madvise(bytes_.data() + offset - into_page, part.size() + into_page, MADV_DONTNEED);
}

void MappedFile::read(std::size_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t count = pread(source_.number(), to.data(), to.size(), static_cast<off_t>(offset));
    if (count < 0) fail("cannot read it: {}", system_cause());
    if (count == 0) break;
    to = to.subspan(count);
    offset += count;
  }
  struct stat now{};
  require(to.empty() && fstat(source_.number(), &now) == 0 && now.st_size == opened_.st_size &&
              now.st_mtim.tv_sec == opened_.st_mtim.tv_sec && now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec,
          "the file was cut short or changed while it was read; try again once it is complete");
}

}  // namespace polyrope
