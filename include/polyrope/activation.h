#pragma once

namespace polyrope {

/// kGelu is the exact one, with erf. kQuickGelu is x sigmoid(1.702 x).
enum class Activation { kNone, kSilu, kQuickGelu, kTanhGelu, kGelu };

}  // namespace polyrope
