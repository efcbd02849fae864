#pragma once

#include <functional>
#include <optional>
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

/// The weights of a layer norm or an RMS norm.
class NormWeights {
 public:
  NormWeights() = default;
  NormWeights(Weights& weights, const std::string& module, Index width, const StackShape& shape);

  Norm norm() const;
  /// In place. Each row holds one or more vectors of the norm's width, such as heads.
  void apply(Context& cpu, Rows x) const;

 private:
  TokenMatrix<> weight_;
  TokenMatrix<> bias_;  // empty in an RMS norm
  float epsilon_ = 0;
};

/// The memory that blocks work in. Steps of one size reuse it without allocating.
struct Workspace {
  TokenMatrix<> qkv;
  TokenMatrix<> attended;
};

/// A pre-norm transformer block, for the decoder and the vision encoder alike. The caller supplies attention.
class Block {
 public:
  /// What attention has to apply to each head of the queries and keys, before it rotates them.
  struct HeadNorms {
    std::optional<Norm> query;
    std::optional<Norm> key;
  };
  using Attention = std::function<void(const Qkv&, const HeadNorms&, View out)>;

  Block(Weights& weights, const std::string& prefix, const BlockNames& names, const StackShape& shape,
        Type type);

  std::size_t weight_bytes() const;

  /// Updates `hidden`, a row a token. The rows before `first_wanted` only give their keys and values.
  void apply(Context& cpu, Rows hidden, const Attention& attention, Workspace& work,
             Index first_wanted = 0) const;

 private:
  StackShape shape_;
  NormWeights attention_norm_;
  Linear qkv_;
  NormWeights query_norm_;
  NormWeights key_norm_;
  Linear attention_output_;
  NormWeights mlp_norm_;
  Linear mlp_input_;
  Linear mlp_output_;
};

}  // namespace polyrope::vlm
