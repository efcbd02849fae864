#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace polyrope {

/// Throws unless `text` is UTF-8 that can be normalized in linear time.
void require_readable(std::string_view text);

/// The "normalizer" of a tokenizer.json: any sequence of NFC, Prepend and Replace.
class Normalizer {
 public:
  explicit Normalizer(std::span<const nlohmann::json> steps);

  /// `text` must be readable and not empty, and so is the result.
  std::string apply(std::string_view text) const;

 private:
  std::vector<std::function<std::string(std::string_view)>> steps_;
};

}  // namespace polyrope
