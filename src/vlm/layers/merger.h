#pragma once

#include <functional>
#include <span>
#include <vector>

#include "vlm/layers/weights.h"
#include "vlm/models/architecture.h"

namespace polyrope::vlm {

/// The patch merger, or projector: maps the patches of each token to one vector of the decoder's width.
class Merger {
 public:
  Merger(Weights& weights, const std::string& prefix, std::span<const MergerStep> steps,
         const Architecture& architecture, Index patches_per_token);

  /// `patches` has a row for each, with those of a token together.
  TokenMatrix<> apply(Context& cpu, TokenMatrix<> patches) const;

  using Step = std::function<void(Context&, TokenMatrix<>&)>;

 private:
  std::vector<Step> steps_;
};

}  // namespace polyrope::vlm
