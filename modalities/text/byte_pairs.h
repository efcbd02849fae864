#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "polyrope/tokenizer.h"

namespace polyrope {

/// Throws unless `id` is a whole number that a vocabulary may use.
TokenId token_id(const nlohmann::json& id);

/// Byte-pair encoding of single words: the "model" of a tokenizer.json. Merges start from a word's bytes or,
/// with byte fallback, from its characters, and from the bytes of those that the vocabulary lacks.
class BytePairs {
 public:
  explicit BytePairs(const nlohmann::json& model);

  /// Appends the tokens of a word of valid UTF-8. No merge makes a token whose id is set in `special`.
  void encode(std::string_view word, const std::vector<bool>& special, std::vector<TokenId>& ids) const;
  /// From a token's bytes, or with byte fallback from its spelling in the file, to its id.
  const std::unordered_map<std::string, TokenId>& vocabulary() const { return vocabulary_; }
  bool byte_fallback() const { return byte_fallback_; }

 private:
  struct Merge {
    std::uint32_t rank = 0;
    TokenId result = 0;
  };
  TokenId id_of(std::string_view token) const;
  void append_bytes(std::string_view bytes, std::vector<TokenId>& ids) const;
  /// Merges the tokens of `ids` from `first` on, in O(n log n).
  void merge_tail(std::vector<TokenId>& ids, std::size_t first, const std::vector<bool>& special) const;

  std::unordered_map<std::string, TokenId> vocabulary_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  /// With byte fallback, the pairs of characters that meet in the middle of some merge.
  std::unordered_set<std::uint64_t> joinable_;
  std::array<TokenId, 256> byte_ids_{};
  bool whole_words_first_ = false;
  bool byte_fallback_ = false;
};

}  // namespace polyrope
