// Options that borrow memory in C++, here with what keeps that memory alive.
#pragma once

#include <optional>
#include <vector>

#include "python/tensor.h"

namespace polyrope::python {

struct HeldMask {
  Mask mask;
  /// The flags of a dense mask.
  std::optional<Borrowed> seen;
};

struct HeldAlibi {
  Alibi::Distance distance = Alibi::kSlots;
  std::vector<float> slopes;
};

}  // namespace polyrope::python
