#include "vlm/layers/norm_weights.h"

namespace polyrope::vlm {

NormWeights::NormWeights(Weights& weights, const std::string& module, Index width, const NormStyle& style)
    : weight_(weights.matrix(module + ".weight", 1, width)), epsilon_(style.epsilon) {
  if (style.kind == NormStyle::kLayer) bias_ = weights.matrix(module + ".bias", 1, width);
  if (style.kind == NormStyle::kRmsPlusOne) weight_.array() += 1;
}

Norm NormWeights::norm() const { return {values_of(weight_), values_of(bias_), epsilon_}; }

void NormWeights::apply(Context& cpu, Rows x) const {
  const View vectors(x, 1);
  normalize(cpu, norm(), vectors, vectors);
}

std::optional<NormWeights> optional_norm(Weights& weights, const std::string& prefix,
                                         const std::string& module, Index width, const NormStyle& style) {
  if (module.empty()) return std::nullopt;
  return NormWeights(weights, prefix + module, width, style);
}

}  // namespace polyrope::vlm
