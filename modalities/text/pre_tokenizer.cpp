#include "text/pre_tokenizer.h"

#include <nlohmann/json.hpp>

#include "base/require.h"
#include "text/spelling.h"

namespace polyrope {
namespace {

/// What a ByteLevel step splits by when it has no pattern of its own: GPT-2's rule.
constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// Gemma's step.
bool splits_after_spaces(const nlohmann::json& split) {
  return split.at("behavior") == "MergedWithPrevious" && split.at("pattern").value("String", "") == " " &&
         !split.value("invert", false);
}

}  // namespace

PreTokenizer::PreTokenizer(std::span<const nlohmann::json> steps) {
  for (const nlohmann::json& step : steps) {
    const std::string type = step.at("type");
    require(!byte_level_, "pre_tokenizer {} after ByteLevel is not supported", type);
    if (type == "Split" && step.at("behavior") == "Isolated" && step.at("pattern").contains("Regex")) {
      patterns_.emplace_back(step.at("pattern").at("Regex").get<std::string>());
    } else if (type == "Split" && splits_after_spaces(step)) {
      patterns_.emplace_back("[^ ]+ ?| ");
    } else if (type == "Digits") {
      patterns_.emplace_back(step.value("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Metaspace") {
      require(&step == steps.data(), "pre_tokenizer Metaspace is supported only as the first step");
      read_metaspace(step);
    } else if (type == "ByteLevel" && !step.value("add_prefix_space", false)) {
      require(!metaspace_, "pre_tokenizer ByteLevel after Metaspace is not supported");
      byte_level_ = true;
      if (step.value("use_regex", true)) patterns_.emplace_back(kByteLevelWords);
    } else {
      fail("pre_tokenizer {} is not supported", step.dump());
    }
  }
}

void PreTokenizer::read_metaspace(const nlohmann::json& step) {
  const std::string replacement = step.value("replacement", std::string(kMetaspace));
  require(replacement == kMetaspace, "Metaspace with the replacement '{}' is not supported; only U+2581 is",
          replacement);
  // Older files have add_prefix_space in place of a scheme.
  const std::string scheme =
      step.value("prepend_scheme", step.value("add_prefix_space", true) ? "always" : "never");
  require(scheme == "always" || scheme == "first" || scheme == "never",
          "Metaspace's prepend_scheme is '{}', but must be always, first or never", scheme);
  metaspace_ = true;
  if (scheme != "never") prepend_ = scheme == "first" ? PrependScheme::kFirst : PrependScheme::kAlways;
  if (step.value("split", true)) patterns_.emplace_back(fmt::format("{0}[^{0}]*", kMetaspace));
}

std::vector<std::string_view> PreTokenizer::split(std::string& text, bool at_start) const {
  if (metaspace_) text = replace_all(text, " ", kMetaspace);
  const bool prepends = prepend_ == PrependScheme::kAlways || (prepend_ == PrependScheme::kFirst && at_start);
  if (prepends && !text.starts_with(kMetaspace)) text.insert(0, kMetaspace);
  std::vector<std::string_view> words{text};
  for (const Pattern& pattern : patterns_) words = pattern.split(words);
  return words;
}

}  // namespace polyrope
