#pragma once

#include "polyrope/convention.h"

namespace polyrope {

/// Replaces the scaling. A score gain that came from the old one, as DeepSeek's does, follows the new one.
void replace_scaling(Convention& convention, const Scaling& scaling);

}  // namespace polyrope
