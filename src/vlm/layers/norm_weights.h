#pragma once

#include <string>

#include "vlm/layers/rows.h"
#include "vlm/layers/weights.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

/// The weights of a layer norm or an RMS norm.
class NormWeights {
 public:
  NormWeights(Weights& weights, const std::string& module, Index width, const NormStyle& style);

  Norm norm() const;
  /// Normalizes each row in place.
  void apply(Context& cpu, Rows x) const;

 private:
  TokenMatrix<> weight_;
  TokenMatrix<> bias_;  // empty in an RMS norm
  float epsilon_ = 0;
};

/// Nothing if `module` is empty.
std::optional<NormWeights> optional_norm(Weights& weights, const std::string& prefix,
                                         const std::string& module, Index width, const NormStyle& style);

}  // namespace polyrope::vlm
