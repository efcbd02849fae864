#pragma once

#include <algorithm>
#include <memory>

#include "base/arithmetic.h"
#include "base/buffer.h"

namespace polyrope {

/// Lays weights side by side in a few large buffers, so that even small ones lie on huge pages: decode reads
/// them all for every token. A buffer is freed with the last of its parts.
class Slabs {
 public:
  /// Zeroed, and on a cache line.
  std::shared_ptr<std::byte> take(Index bytes) {
    constexpr Index kMaxShared = Index{128} << 20;
    std::shared_ptr<Buffer> slab = current_.lock();
    if (!slab || used_ + bytes > slab->bytes()) {
      const Index room = std::max(bytes, slab ? std::min(4 * slab->bytes(), kMaxShared) : 0);
      slab = std::make_shared<Buffer>();
      slab->reserve(room);
      current_ = slab;
      used_ = 0;
    }
    std::byte* start = slab->data() + used_;
    used_ += round_up(bytes, kCacheLine);
    return {slab, start};
  }

 private:
  std::weak_ptr<Buffer> current_;
  Index used_ = 0;
};

}  // namespace polyrope
