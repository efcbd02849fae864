#pragma once

#include <bitset>

#include "attention/key_block.h"
#include "polyrope/cache.h"

namespace polyrope {

/// Some of the offsets within a page.
using OffsetSet = std::bitset<kBlockKeys>;

/// Room for up to kBlockKeys tokens of one layer, for all heads, in the layout that the kernels read. Threads
/// may fill different heads at once.
///
/// An int8 cache fills pages of bf16 and quantizes each later. Only then is the range of each key channel
/// known, and a scale for each channel is what keeps outlier channels from drowning the rest.
class Page {
 public:
  static constexpr Index kLeastCapacity = kernels::kChunk;

  /// `capacity` is a multiple of kLeastCapacity, the unit in which kernels may read a page.
  Page(const CacheOptions& options, Type type, Index capacity = kBlockKeys);
  Page(const Page& other);
  Page& operator=(const Page&) = delete;

  /// The type of the pages that take new tokens.
  static Type open_type(const CacheOptions& options) {
    return options.type == Type::kInt8 ? Type::kBf16 : options.type;
  }

  Type type() const { return keys_.type; }
  bool quantized() const { return type() == Type::kInt8; }
  Index capacity() const { return keys_.width; }
  Index bytes() const { return memory_.bytes(); }

  kernels::Panels keys(Index head) const { return keys_.at(memory_.data() + head * head_bytes_); }
  /// Without data in a latent cache.
  kernels::Panels values(Index head) const {
    return latent_ ? kernels::Panels{} : values_.at(keys(head).data + keys_.bytes());
  }

  /// Reads one head's values into the worker's scratch, in f32, a row for each token.
  kernels::Rows unpack_values(Worker& worker, Index head, Span page_offsets) const;
  /// Copies one head's tokens, bit for bit, from a page of the same type to the offsets from `first` on. In
  /// int8, all of a page's tokens must come from one page, whose scales it takes.
  void copy_from(const Page& other, Index head, Span page_offsets, Index first);
  /// Fills one head of this int8 page from the `live` tokens of an open one. Returns false if a stored key is
  /// not finite or passes `limit`, and so would spoil its channel's scale for all other tokens.
  [[nodiscard]] bool quantize_from(Worker& worker, const Page& open, Index head, const OffsetSet& live,
                                   float limit);

 private:
  kernels::Panels keys_;
  kernels::Panels values_;
  bool latent_;
  Index head_bytes_;
  /// Each head's keys, and then its values.
  Buffer memory_;
};

}  // namespace polyrope
