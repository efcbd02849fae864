#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/pattern.h"

namespace polyrope {

/// The "pre_tokenizer" of a tokenizer.json, which cuts text into the words that merges stay within.
class PreTokenizer {
 public:
  explicit PreTokenizer(std::span<const nlohmann::json> steps);

  /// The words of a stretch between added tokens, as views of `text`, which Metaspace rewrites first.
  /// `at_start` tells that nothing precedes the stretch in its prompt.
  std::vector<std::string_view> split(std::string& text, bool at_start) const;
  bool byte_level() const { return byte_level_; }

 private:
  /// The stretches that Metaspace makes begin with a space.
  enum class PrependScheme { kNever, kFirst, kAlways };

  void read_metaspace(const nlohmann::json& step);

  bool byte_level_ = false;
  bool metaspace_ = false;
  PrependScheme prepend_ = PrependScheme::kNever;
  std::vector<Pattern> patterns_;
};

}  // namespace polyrope
