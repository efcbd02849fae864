#pragma once

#include "polyrope/angles.h"
#include "polyrope/context.h"
#include "polyrope/view.h"

namespace polyrope {

/// Rotates queries or keys in place, for callers who have their own attention. `angles` covers the tokens of
/// `x`. Applies the table and its gain, nothing else: channels in no pair keep their bits.
void rotate(Context& cpu, const Angles& angles, View x);

/// Undoes rotate(), gain included.
void unrotate(Context& cpu, const Angles& angles, View x);

}  // namespace polyrope
