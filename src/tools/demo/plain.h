#pragma once

#include <polyrope/sequence.h>

#include "tools/common/layer.h"

namespace demo {

/// Attention as the textbook has it, in double, with the whole score matrix. The first `image_tokens` see
/// each other, and the rest is causal.
pr::TokenMatrix<double> plain_attention(const Layer& layer, const pr::Sequence& sequence,
                                        pr::Index image_tokens);

}  // namespace demo
