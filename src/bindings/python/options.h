// Options that borrow memory in C++, here with what keeps that memory alive.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "bindings/python/tensor.h"

namespace polyrope::python {

struct HeldMask {
  Mask mask;
  /// A dense mask's tensor, and where its flags were when the mask was made.
  nb::object seen;
  std::span<const std::uint8_t> flags;

  HeldMask with(Mask other) const { return {std::move(other), seen, flags}; }
  /// Borrows a dense mask's flags for one call. Throws if their tensor has since moved them.
  std::optional<Borrowed> borrow() const;
};

struct HeldAlibi {
  Alibi::Distance distance = Alibi::kSlots;
  std::vector<float> slopes;
};

}  // namespace polyrope::python
