#pragma once

#include <optional>

#include "polyrope/angles.h"
#include "polyrope/context.h"
#include "polyrope/view.h"

namespace polyrope {

struct WeightOptions {
  /// The query's place among the tokens that the angles cover.
  Index slot = 0;
  /// The softmax scale, with the same default as AttendOptions::scale.
  std::optional<double> scale;
};

/// The weights that attend() gives each key for one query, in f32, as [query head, key], for inspection.
/// `query` is one token. It sees all of `keys`, which are the first tokens that `angles` covers. Both are
/// unrotated.
TokenMatrix<> attention_weights(Context& cpu, ConstView query, ConstView keys, const Angles& angles,
                                const WeightOptions& options);

}  // namespace polyrope
