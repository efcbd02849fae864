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

struct HeldNorm {
  std::vector<float> weight;
  float epsilon = 0;
};

inline std::optional<Norm> norm_of(const HeldNorm* norm) {
  return norm ? std::optional(Norm{.weight = norm->weight, .epsilon = norm->epsilon}) : std::nullopt;
}

template <class T>
using OneOrMany = std::variant<T, std::vector<T>>;

/// Shares ownership, since another thread may empty the Python list that it came in.
using SharedMask = std::shared_ptr<const HeldMask>;
using Masks = std::optional<OneOrMany<SharedMask>>;
/// One tensor, or a list with a tensor or None for each sequence.
using Biases = std::optional<std::variant<nb::list, Tensor>>;

/// Borrows a call's masks, biases and sinks, and keeps them for as long as it lives.
class Loans {
 public:
  /// The mask or the bias of one of a call's sequences. Null or empty if it has none.
  const Mask* mask(const Masks& masks, Index sequence, Index sequences, Index queries);
  std::span<const float> key_bias(const Biases& biases, Index sequence, Index sequences);
  std::span<const float> floats(nb::handle tensor, const char* name);

 private:
  std::vector<Borrowed> held_;
};

}  // namespace polyrope::python
