// How a tokenizer.json writes the bytes of its tokens.
#pragma once

#include <string>
#include <string_view>

namespace polyrope {

/// What SentencePiece writes for a space: U+2581.
inline constexpr std::string_view kMetaspace = "\u2581";

/// The bytes of a byte-level token, in which each character stands for one byte.
std::string from_byte_level(std::string_view spelling);

/// The token that byte fallback takes for a byte, such as "<0x0A>".
std::string byte_token(int byte);
/// The bytes of a SentencePiece token: a byte token's byte, or else its text with spaces for kMetaspace.
std::string from_sentencepiece(std::string_view spelling);

/// `from` must not be empty.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace polyrope
