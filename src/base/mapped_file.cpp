#include "base/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/require.h"

namespace polyrope {

MappedFile::MappedFile(const std::filesystem::path& file) {
  const Descriptor source(file, O_RDONLY | O_NONBLOCK);  // a pipe with no writer would block
  struct stat status {};
  if (!source.is_open() || fstat(source.number(), &status) != 0) {
    fail("cannot read {}: {}", file.string(), system_cause());
  }
  require(S_ISREG(status.st_mode), "cannot read {}: it is not a regular file", file.string());
  if (status.st_size == 0) return;

  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, source.number(), 0);
  if (start == MAP_FAILED) fail("cannot map {}: {}", file.string(), system_cause());
  bytes_ = {static_cast<std::byte*>(start), static_cast<std::size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  const std::ptrdiff_t offset = part.data() - bytes_.data();
  const std::ptrdiff_t into_page = offset % sysconf(_SC_PAGESIZE);
  madvise(bytes_.data() + offset - into_page, part.size() + into_page, MADV_DONTNEED);
}

}  // namespace polyrope
