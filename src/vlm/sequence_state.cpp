#include "vlm/sequence_state.h"

#include <algorithm>

#include "base/require.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {

SequenceState SequenceState::empty(const Model& model, const SessionOptions& options) {
  const Model::Parts& parts = Model::Parts::of(model);
  return {.prompt = Prompt(model.convention()),
          .history = {parts.decoder, parts.architecture.decoder, model.convention(),
                      options.cache_type.value_or(parts.usual_type()), options.state_budget}};
}

Index SequenceState::reusable(const Prompt& next, Index scored) const {
  const Index common = history.resumable(std::min(prompt.common_prefix(next), next.tokens() - 1 - scored));
  const Convention& convention = prompt.sequence().convention();
  if (common == history.tokens() || !convention.depends_on_length()) return common;
  // Once frequencies have changed with the length, one prompt's hidden states are not another's.
  const double length =
      std::max(prompt.sequence().coordinates().maxCoeff(), next.sequence().coordinates().maxCoeff()) + 1;
  return convention.table({.length = length}) == convention.table() ? common : 0;
}

void SequenceState::turn_to(const Prompt& next, Index reused) {
  complete = false;
  history.rewind(reused);
  prompt = next;
  images.keep_for(next);
}

void SequenceState::require_complete() const {
  require(complete, "the session has no prompt yet: read() one first");
}

}  // namespace polyrope::vlm
