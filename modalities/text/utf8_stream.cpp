#include "polyrope/utf8_stream.h"

#include <utf8proc.h>

#include <utility>

namespace polyrope {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

/// The length of the character that `bytes` begins with, or a negative number.
utf8proc_ssize_t character_length(std::string_view bytes) {
  utf8proc_int32_t code = 0;
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()), std::ssize(bytes), &code);
}

/// Whether `bytes` is a character or the start of one. Where a lead byte narrows what may follow it, one of
/// the two extreme continuation bytes is still allowed.
bool begins_character(const std::string& bytes) {
  return character_length(bytes + "\x80\x80\x80") >= std::ssize(bytes) ||
         character_length(bytes + "\xBF\xBF\xBF") >= std::ssize(bytes);
}

}  // namespace

std::string Utf8Stream::push(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!begins_character(unfinished_ + byte)) text += finish();
    unfinished_ += byte;
    if (character_length(unfinished_) > 0) {
      text += std::exchange(unfinished_, {});
    } else if (!begins_character(unfinished_)) {
      text += finish();
    }
  }
  return text;
}

std::string Utf8Stream::finish() {
  return std::string(std::exchange(unfinished_, {}).empty() ? std::string_view() : kReplacement);
}

}  // namespace polyrope
