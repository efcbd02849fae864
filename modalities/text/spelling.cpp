#include "text/spelling.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <array>
#include <charconv>

namespace polyrope {
namespace {

/// As in GPT-2, the file spells each byte as a visible character: itself if it is one in Latin-1, else the
/// next unused one from U+0100 on. This is the way back, with -1 for a character that stands for no byte.
constexpr auto kByteOfCharacter = [] {
  std::array<int, 256 + 68> bytes{};
  int next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = visible ? byte : -1;
    if (!visible) bytes[next++] = byte;
  }
  return bytes;
}();

}  // namespace

std::string from_byte_level(std::string_view spelling) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    utf8proc_int32_t code = static_cast<unsigned char>(rest[0]);
    const auto length = code < 0x80 ? 1
                                    : utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()),
                                                       std::ssize(rest), &code);
    // Special tokens may be listed in the vocabulary as they are.
    if (length < 0 || code >= std::ssize(kByteOfCharacter) || kByteOfCharacter[code] < 0) {
      return std::string(spelling);
    }
    bytes += static_cast<char>(kByteOfCharacter[code]);
    rest.remove_prefix(length);
  }
  return bytes;
}

std::string byte_token(int byte) { return fmt::format("<0x{:02X}>", byte); }

std::string from_sentencepiece(std::string_view spelling) {
  if (spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>')) {
    unsigned char byte = 0;
    if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr == &spelling[5])
      return {static_cast<char>(byte)};
  }
  return replace_all(spelling, kMetaspace, " ");
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  result += text;
  return result;
}

}  // namespace polyrope
