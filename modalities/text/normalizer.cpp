#include "text/normalizer.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/require.h"
#include "polyrope/types.h"
#include "text/spelling.h"

namespace polyrope {
namespace {

std::string composed(std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, decltype(&std::free)> owner(bytes, std::free);
  if (length < 0) fail("cannot normalise the text: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(length)};
}

}  // namespace

void require_readable(std::string_view text) {
  // utf8proc sorts a run of combining marks in quadratic time. Unicode's own bound for real text is 30.
  constexpr int kMaxMarks = 1000;
  int marks = 0;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (Index at = 0; at < std::ssize(text);) {
    utf8proc_int32_t code = 0;
    const auto length = utf8proc_iterate(bytes + at, std::ssize(text) - at, &code);
    require(length > 0, "the text is not UTF-8: byte {} is {:#04x}", at, bytes[at]);
    const utf8proc_category_t kind = utf8proc_category(code);
    marks = kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_MC ? marks + 1 : 0;
    require(marks <= kMaxMarks, "at byte {}, a run of combining marks is past the limit of {}", at,
            kMaxMarks);
    at += length;
  }
}

Normalizer::Normalizer(std::span<const nlohmann::json> steps) {
  // SentencePiece's two steps alone: a chain of arbitrary replacements could grow a text exponentially.
  for (const nlohmann::json& step : steps) {
    const std::string type = step.at("type");
    if (type == "NFC") {
      steps_.emplace_back(composed);
    } else if (type == "Prepend" && step.value("prepend", "") == kMetaspace) {
      steps_.emplace_back([](std::string_view text) { return std::string(kMetaspace).append(text); });
    } else if (type == "Replace" && step.at("pattern").value("String", "") == " " &&
               step.value("content", "") == kMetaspace) {
      steps_.emplace_back([](std::string_view text) { return replace_all(text, " ", kMetaspace); });
    } else {
      fail(
          "normalizer {:.200} is not supported; only NFC, Prepend of U+2581 and Replace of a space by it are",
          step.dump());
    }
  }
}

std::string Normalizer::apply(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) result = step(result);
  return result;
}

}  // namespace polyrope
