#pragma once

#include "vlm/chat/jinja/value.h"

namespace polyrope::vlm::jinja {

enum class Operator : std::uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
  kConcatenate,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn
};

/// As in Python, except that an integer past 64 bits is refused.
Value operate(Operator operation, const Value& a, const Value& b);

/// `subject.name` tries a method before a key, and `subject[key]` a key before a method.
Value attribute_of(const Value& subject, const Value& name);
Value item_of(const Value& subject, const Value& key);
/// `subject[start:stop:step]`. A part that is left out is none.
Value slice_of(const Value& subject, const Value& start, const Value& stop, const Value& step);

}  // namespace polyrope::vlm::jinja
