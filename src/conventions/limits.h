#pragma once

namespace polyrope {

// Far past any model, and small enough that a mistyped number is refused at once.
inline constexpr int kMaxLayers = 4096;
inline constexpr int kMaxLayerGroups = 256;

}  // namespace polyrope
