#pragma once

#include <polyrope/attention.h>
#include <polyrope/patches.h>

#include <string>
#include <vector>

namespace demo {

namespace pr = polyrope;
using Matrix = pr::TokenMatrix<>;

inline constexpr int kHeads = 8;

/// The inputs of one attention layer, a row for each token. Its queries are its keys, so that tokens which
/// look alike attend to each other even though nothing was trained.
struct Layer {
  Matrix keys;
  Matrix values;

  pr::Qkv qkv() const { return {{keys, kHeads}, {keys, kHeads}, {values, kHeads}}; }
};

/// Projects an image's tokens and then a token for each word, with seeded weights.
Layer seeded_layer(pr::Context& cpu, const pr::Patches& photo, const std::vector<std::string>& words,
                   int head_dim);

}  // namespace demo
