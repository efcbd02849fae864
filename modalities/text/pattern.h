#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <string_view>
#include <vector>

namespace polyrope {

/// A Unicode regular expression that cuts text into words.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  /// Each piece, which must be valid UTF-8, cut into its matches and the stretches between them.
  std::vector<std::string_view> split(const std::vector<std::string_view>& pieces) const;

 private:
  std::shared_ptr<pcre2_code> code_;
};

}  // namespace polyrope
