#pragma once

#include "polyrope/angles.h"

namespace polyrope {

/// The borrowed coordinates of a sequence's keys, as [token, axis] in two parts: those that a cache held
/// before the call, and the call's own.
struct KeyCoordinates {
  const double* cached = nullptr;
  Index cached_keys = 0;
  const double* fresh = nullptr;
  /// 0 if the keys have no coordinates.
  Index axes = 0;

  static KeyCoordinates of(const Angles& angles) {
    return {.fresh = angles.coordinates().data(), .axes = angles.table().axes()};
  }

  const double* of(Index slot) const {
    return slot < cached_keys ? cached + slot * axes : fresh + (slot - cached_keys) * axes;
  }
};

}  // namespace polyrope
