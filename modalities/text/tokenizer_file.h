#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "text/added_tokens.h"
#include "text/byte_pairs.h"
#include "text/normalizer.h"
#include "text/pre_tokenizer.h"

namespace polyrope {

/// The stages of a tokenizer.json, checked.
struct TokenizerFile {
  BytePairs model;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  std::vector<TokenId> opening;
  /// Whether decoding drops one space at the start of a text.
  bool strips_space = false;

  /// All added tokens, by the names in the file.
  AddedTokens added;
  /// Those to find in the text as it is, and those to find once it is normalized.
  AddedTokens verbatim;
  AddedTokens normalized;

  std::vector<std::string> bytes;  ///< by id
  std::vector<bool> special;       ///< by id
};

TokenizerFile read_tokenizer_file(const std::filesystem::path& file);

}  // namespace polyrope
