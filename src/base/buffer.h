#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/huge_pages.h"
#include "polyrope/types.h"

namespace polyrope {

inline constexpr Index kCacheLine = 64;

/// Memory that starts on a cache line, zeroed when new. The system maps it only as it is first touched.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index bytes) : memory_(std::calloc(bytes + kCacheLine, 1)), bytes_(bytes) {
    if (!memory_) throw std::bad_alloc();
  }

  Index bytes() const { return bytes_; }
  std::byte* data() const {
    const auto address = reinterpret_cast<std::uintptr_t>(memory_.get());
    return static_cast<std::byte*>(memory_.get()) + (-address % kCacheLine);
  }

  /// Room for `count` elements of scratch. Growing loses the contents.
  template <class T = std::byte>
  T* reserve(Index count) {
    const Index bytes = count * Index{sizeof(T)};
    if (bytes > bytes_) {
      *this = Buffer(bytes);
      prefer_huge_pages(data(), bytes);
    }
    return reinterpret_cast<T*>(data());
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  std::unique_ptr<void, Free> memory_;
  Index bytes_ = 0;
};

}  // namespace polyrope
