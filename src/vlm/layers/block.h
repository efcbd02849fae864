#pragma once

#include <functional>
#include <string>

#include "polyrope/attention.h"
#include "vlm/layers/weights.h"
#include "vlm/models/architecture.h"

namespace polyrope::vlm {

/// Some rows of f32 activations.
using Rows = Eigen::Ref<TokenMatrix<>>;

/// Calls task(row) for each row of [0, rows), on all threads if there are enough to pay for it.
void for_each_row(Context& cpu, Index rows, const std::function<void(Index)>& task);
void add_rows(Context& cpu, Rows to, const Eigen::Ref<const TokenMatrix<>>& addend);
/// In place.
void activate_rows(Context& cpu, Activation activation, Rows x);

/// A layer norm or an RMS norm.
class Norm {
 public:
  Norm() = default;
  Norm(Weights& weights, const std::string& module, Index width, const StackShape& shape);

  /// Each row of `x` holds one or more vectors of the norm's width, such as heads. `out` may be `x`.
  void apply(Context& cpu, const Eigen::Ref<const TokenMatrix<>>& x, Rows out) const;

 private:
  TokenMatrix<> weight_;
  TokenMatrix<> bias_;  // empty in an RMS norm
  float epsilon_ = 0;
};

/// The memory that blocks work in. Steps of one size reuse it without allocating.
struct Workspace {
  TokenMatrix<> qkv;
  TokenMatrix<> attended;
  TokenMatrix<> narrow;  // as wide as the hidden state
  TokenMatrix<> wide;    // as wide as the MLP's first projection
};

/// A pre-norm transformer block, for the decoder and the vision encoder alike. The caller supplies attention.
class Block {
 public:
  using Attention = std::function<void(const Qkv&, View out)>;

  Block(Weights& weights, const std::string& prefix, const BlockNames& names, const StackShape& shape);

  /// Updates `hidden`, a row a token. The rows before `first_wanted` only give their keys and values.
  void apply(Context& cpu, Rows hidden, const Attention& attention, Workspace& work,
             Index first_wanted = 0) const;

 private:
  void project_qkv(Context& cpu, const Rows& hidden, Rows qkv, Workspace& work) const;
  void feed_forward(Context& cpu, const Rows& hidden, Rows attended, Workspace& work) const;

  StackShape shape_;
  Norm attention_norm_;
  Linear qkv_;
  Norm query_norm_;
  Norm key_norm_;
  Linear attention_output_;
  Norm mlp_norm_;
  Linear mlp_input_;
  Linear mlp_output_;
};

}  // namespace polyrope::vlm
