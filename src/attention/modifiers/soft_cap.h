#pragma once

#include <numbers>

#include "attention/modifiers/score_modifier.h"
#include "kernels/scores.h"

namespace polyrope {

/// Soft-capping, as in Gemma 2: a scaled score s becomes cap tanh(s / cap).
class SoftCapModifier : public ScoreModifier {
 public:
  explicit SoftCapModifier(double cap) : cap_in_base_2_(static_cast<float>(cap * std::numbers::log2e)) {}

  void modify(kernels::Rows scores, Span /*slots*/) const override {
    kernels::soft_cap(scores, cap_in_base_2_);
  }

 private:
  float cap_in_base_2_;
};

}  // namespace polyrope
