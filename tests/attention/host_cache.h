#pragma once

#include <algorithm>
#include <numeric>

#include "polyrope/paged.h"
#include "support/tensor.h"

namespace polyrope::testing {

/// An engine's own paged cache. Its blocks are handed out in a shuffled order, and hold NaN until written.
class HostCache {
 public:
  enum Layout { kTokenMajor, kHeadMajor, kKeysBesideValues };

  HostCache(Shape key_block, Index value_width, Index blocks, Type type, Layout layout = kTokenMajor)
      : memory_({blocks * key_block.tokens, key_block.heads, key_block.channels + value_width}, type),
        free_(blocks) {
    const Shape value_block{key_block.tokens, key_block.heads, value_width};
    const View all = memory_.view();
    if (layout == kKeysBesideValues) {
      const View first = all.tokens({0, key_block.tokens});
      cache = {first.channels({0, key_block.channels}), first.channels({key_block.channels, all.channels()}),
               blocks};
    } else {
      const auto strides = layout == kTokenMajor ? Strides::token_major : Strides::head_major;
      const Index keys = key_block.tokens * key_block.heads * key_block.channels,
                  both = key_block.tokens * all.strides().token;
      cache = {View(all.data(), type, key_block, strides(key_block)),
               View(static_cast<std::byte*>(all.data()) + keys * size_of(type), type, value_block,
                    strides(value_block)),
               blocks, both, both};
    }
    std::iota(free_.begin(), free_.end(), 0);
    std::shuffle(free_.begin(), free_.end(), std::mt19937(blocks));
  }

  /// The slots of a sequence's tokens, whose table grows as they need.
  std::vector<std::int64_t> slots(std::vector<std::int32_t>& table, Span tokens) {
    const Index size = cache.k.tokens();
    std::vector<std::int64_t> slots;
    for (Index token = tokens.begin; token < tokens.end; ++token) {
      if (token / size == std::ssize(table)) {
        table.push_back(free_.back());
        free_.pop_back();
      }
      slots.push_back(table[token / size] * size + token % size);
    }
    return slots;
  }

  const Tensor& memory() const { return memory_; }

  PagedCache cache;

 private:
  Tensor memory_;
  std::vector<std::int32_t> free_;
};

}  // namespace polyrope::testing
