#include "vlm/layers/mixer.h"
#include "vlm/layers/norm_weights.h"

namespace polyrope::vlm {
namespace {

class AttentionMixer final : public Mixer {
 public:
  AttentionMixer(Weights& weights, const std::string& prefix, const BlockNames& names,
                 const StackShape& shape, Type type)
      : shape_(shape),
        query_norm_(optional_norm(weights, prefix, names.query_norm, shape.head_dim, shape.norms)),
        key_norm_(optional_norm(weights, prefix, names.key_norm, shape.head_dim, shape.norms)) {
    const Index keys = shape.key_heads * shape.head_dim;
    std::vector<LinearPart> parts{{prefix + names.qkv[0], query_columns() + 2 * keys}};
    if (names.qkv.size() == 3) {
      parts = {{prefix + names.qkv[0], query_columns()},
               {prefix + names.qkv[1], keys},
               {prefix + names.qkv[2], keys}};
    }
    qkv_ = weights.linear(parts, shape.width, shape.qkv_bias, {.type = type});
  }

  Index outputs() const override { return shape_.heads * shape_.head_dim; }

  void apply(const Pass& pass, ConstView hidden, const Norm& norm, TokenMatrix<>& mixed) const override {
    TokenMatrix<>& qkv = pass.work.qkv;
    qkv.resize(hidden.tokens(), qkv_.outputs());
    qkv_.apply(pass.cpu, hidden, {qkv, 1}, {.norm = norm});
    const ConstView queries(qkv.leftCols(query_columns()), shape_.heads);
    const ConstView rest(qkv.rightCols(qkv.cols() - query_columns()), 2 * shape_.key_heads);
    pass.attend({queries.channels({0, shape_.head_dim}), rest.heads({0, shape_.key_heads}),
                 rest.heads({shape_.key_heads, rest.heads()})},
                {query_norm_.transform(&NormWeights::norm), key_norm_.transform(&NormWeights::norm)},
                {mixed, shape_.heads});
    if (shape_.gated_attention) apply_gates(pass.cpu, qkv, mixed);
  }

 private:
  /// With a gate, each head's query is followed by its gate.
  Index query_columns() const { return shape_.heads * shape_.head_dim * (shape_.gated_attention ? 2 : 1); }

  void apply_gates(Context& cpu, const TokenMatrix<>& qkv, TokenMatrix<>& mixed) const {
    const Index width = shape_.head_dim;
    for_each_row(cpu, mixed.rows(), [&](Index row) {
      for (Index head = 0; head < shape_.heads; ++head) {
        mixed.row(row).segment(head * width, width).array() *=
            qkv.row(row).segment((2 * head + 1) * width, width).array().logistic();
      }
    });
  }

  StackShape shape_;
  std::optional<NormWeights> query_norm_;
  std::optional<NormWeights> key_norm_;
  Linear qkv_;
};

}  // namespace

std::unique_ptr<Mixer> attention_mixer(Weights& weights, const std::string& prefix, const BlockNames& names,
                                       const StackShape& shape, Type type) {
  return std::make_unique<AttentionMixer>(weights, prefix, names, shape, type);
}

}  // namespace polyrope::vlm
