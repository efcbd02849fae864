#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace polyrope {

inline constexpr std::size_t kHugePage = 2 << 20;

/// For large memory that is new and about to be filled: faulting it in by small pages takes longer than
/// filling it. Only a hint.
template <class T>
void prefer_huge_pages(T* data, std::size_t count) {
  void* start = data;
  std::size_t bytes = count * sizeof(T);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace polyrope
