#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "polyrope/tokenizer.h"

namespace polyrope {

/// Throws unless `id` is a whole number that a vocabulary may use.
TokenId token_id(const nlohmann::json& id);

/// Byte-pair encoding of single words: the "model" of a tokenizer.json.
class BytePairs {
 public:
  explicit BytePairs(const nlohmann::json& model);

  /// Appends the word's tokens, in O(n log n).
  void encode(std::string_view word, std::vector<TokenId>& ids) const;
  /// From a token's bytes to its id.
  const std::unordered_map<std::string, TokenId>& vocabulary() const { return vocabulary_; }

 private:
  struct Merge {
    std::size_t rank = 0;
    TokenId result = 0;
  };
  const Merge* find_merge(TokenId left, TokenId right) const;

  std::unordered_map<std::string, TokenId> vocabulary_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::array<TokenId, 256> byte_ids_{};
  bool whole_words_first_ = false;
};

}  // namespace polyrope
