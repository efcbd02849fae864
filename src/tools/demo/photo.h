#pragma once

#include <array>
#include <string>

namespace demo {

struct PhotoSettings {
  std::string prompt = "What is in this image?";
  std::array<double, 2> at = {0.38, 0.38};  // the cat's eye
};

/// Takes any image and prompt through coordinates, rotation and one layer of fused attention with seeded
/// weights, checks the result against a plain computation, and draws one token's attention into `out`.
void show_photo(const std::string& file, const PhotoSettings& settings, const std::string& out);

}  // namespace demo
