#pragma once

#include <gmock/gmock.h>

#include <vector>

#include "polyrope/sequence.h"
#include "support/refusal.h"

namespace polyrope::testing {

using Values = std::vector<double>;

inline Sequence sequence_of(const Convention& convention, const std::vector<Segment>& segments) {
  Sequence sequence(convention);
  for (const Segment& segment : segments) sequence.add(segment);
  return sequence;
}

inline Sequence sequence_of(const char* preset, const std::vector<Segment>& segments) {
  return sequence_of(Convention::load(preset), segments);
}

/// Ten tokens on seven positions.
inline Sequence image_prompt(const Convention& convention = Convention::load("qwen2.5-vl")) {
  return sequence_of(convention, {text(2), image({2, 3}), text(2)});
}

inline Values along(const Sequence& sequence, Index axis) {
  const auto column = sequence.coordinates().col(axis);
  return {column.begin(), column.end()};
}

inline Values cursors_of(const Sequence& sequence) {
  return {sequence.cursors().begin(), sequence.cursors().end()};
}

inline void expect_same(const Sequence& actual, const Sequence& expected) {
  ASSERT_EQ(actual.tokens(), expected.tokens());
  EXPECT_EQ(actual.coordinates(), expected.coordinates());
  EXPECT_EQ(cursors_of(actual), cursors_of(expected));
  EXPECT_EQ(actual.cursor(), expected.cursor());
}

}  // namespace polyrope::testing
