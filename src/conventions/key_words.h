#pragma once

// Engines spell one setting in many ways (rope_base, rotary_emb_base, rope_freq_base), so a key that is not
// read is recognized by the words in its name.

#include <algorithm>
#include <initializer_list>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace polyrope {

/// The words between a key's underscores. A key that starts with one is a comment, and has none.
class KeyWords {
 public:
  using Words = std::initializer_list<std::string_view>;

  explicit KeyWords(std::string_view key) {
    if (key.starts_with('_')) return;
    for (const auto word : std::views::split(key, '_')) words_.emplace_back(word.begin(), word.end());
  }
  bool has(Words any) const { return std::ranges::find_first_of(words_, any) != words_.end(); }
  bool has_only(Words allowed) const {
    return std::ranges::all_of(words_,
                               [&](std::string_view word) { return std::ranges::contains(allowed, word); });
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace polyrope
