#include "text/pattern.h"

#include <array>
#include <string>

#include "base/require.h"

namespace polyrope {
namespace {

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

Pattern::Pattern(std::string_view expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) fail("the pattern {} is wrong at offset {}: {}", expression, offset, pcre2_message(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::vector<std::string_view> Pattern::split(const std::vector<std::string_view>& pieces) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create_from_pattern(code_.get(), nullptr), pcre2_match_data_free);
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());

  std::vector<std::string_view> words;
  for (const std::string_view piece : pieces) {
    std::size_t done = 0;
    const auto cut_at = [&](std::size_t end) {
      if (end > done) words.push_back(piece.substr(done, end - done));
      done = end;
    };
    while (done < piece.size()) {
      // PCRE2's own check of the encoding would read the rest of the text again for every word.
      const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(piece.data()), piece.size(),
                                     done, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
      if (status == PCRE2_ERROR_NOMATCH) break;
      if (status < 0) fail("cannot split the text into words: {}", pcre2_message(status));
      cut_at(found[0]);
      cut_at(found[1]);
    }
    cut_at(piece.size());
  }
  return words;
}

}  // namespace polyrope
