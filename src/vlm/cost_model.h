#pragma once

#include <optional>
#include <span>

#include "polyrope/vlm/prompt.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {

/// Floating-point operations of each kind that has a speed of its own.
struct Operations {
  double projections = 0;
  double decoder_attention = 0;
  double vision_attention = 0;

  double total() const { return projections + decoder_attention + vision_attention; }
};

/// Estimates the seconds of a prefill. It counts the operations, and times a small sample of each kind the
/// first time that it needs that speed.
class CostModel {
 public:
  CostModel(const Model& model, Type attention_type) : model_(model), attention_type_(attention_type) {}

  /// The time to encode `images` and run `slots` through the language model. Nothing if that is too little
  /// work to be worth timing samples.
  std::optional<double> seconds(Context& cpu, Span slots, std::span<const Picture* const> images);

 private:
  Operations count(Span slots, std::span<const Picture* const> images) const;
  double projection_speed(Context& cpu) const;
  double attention_speed(Context& cpu, const StackShape& shape) const;

  Model model_;
  Type attention_type_;
  Operations per_second_;  // 0 until measured
};

}  // namespace polyrope::vlm
