#pragma once

#include <cstddef>

namespace polyrope {

// Far past any model, and small enough that a wrong file or a mistyped number is refused at once.
inline constexpr int kMaxLayers = 4096;
inline constexpr int kMaxLayerGroups = 256;
inline constexpr std::size_t kMaxJsonBytes = std::size_t{16} << 20;

}  // namespace polyrope
