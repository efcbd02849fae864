#pragma once

#include <bitset>

#include "attention/key_block.h"
#include "polyrope/cache.h"

namespace polyrope {

using OffsetSet = std::bitset<kBlockKeys>;

/// kBlockKeys page_offsets of one layer, for all heads, in the layout that the kernels read.
///
/// An int8 cache fills pages of bf16, and seals each into int8 once it is full. Only then is the range of
/// each key channel known, and a range per channel is what keeps outlier channels from drowning the rest.
class Page {
 public:
  Page(const CacheOptions& options, Type type);
  Page(const Page& other);
  Page& operator=(const Page&) = delete;

  /// The type of the pages that take new tokens.
  static Type open_type(const CacheOptions& options) {
    return options.type == Type::kInt8 ? Type::kBf16 : options.type;
  }

  Type type() const { return keys_.type; }
  bool quantized() const { return type() == Type::kInt8; }
  Index bytes() const { return memory_.bytes(); }

  kernels::Panels keys(Index head) const { return keys_.at(memory_.data() + head * head_bytes_); }
  /// Without data in a latent cache.
  kernels::Panels values(Index head) const {
    return latent_ ? kernels::Panels{} : values_.at(keys(head).data + keys_.bytes());
  }

  /// Copies one head's `page_offsets` of another page to the page_offsets from `first_offset` on.
  void copy_tokens(Worker& worker, const Page& from, Index head, Span page_offsets, Index first_offset) const;
  /// Fills one head of this int8 page from the `live` page_offsets of an open one.
  void quantize_from(Worker& worker, const Page& open, Index head, const OffsetSet& live) const;

 private:
  kernels::Panels keys_;
  kernels::Panels values_;
  bool latent_;
  Index head_bytes_;
  Buffer memory_;
};

}  // namespace polyrope
