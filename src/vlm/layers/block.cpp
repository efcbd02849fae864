#include "vlm/layers/block.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace polyrope::vlm {
namespace {

constexpr Index kRowsPerTask = 16;

}  // namespace

void for_each_row(Context& cpu, Index rows, const std::function<void(Index)>& task) {
  const auto run = [&](Index part) {
    for (Index row = part * kRowsPerTask; row < std::min(rows, (part + 1) * kRowsPerTask); ++row) task(row);
  };
  if (rows <= kRowsPerTask) return run(0);
  cpu.for_each(divide_up(rows, kRowsPerTask), run);
}

void add_rows(Context& cpu, Rows to, const Eigen::Ref<const TokenMatrix<>>& addend) {
  for_each_row(cpu, to.rows(), [&](Index row) { to.row(row) += addend.row(row); });
}

NormWeights::NormWeights(Weights& weights, const std::string& module, Index width, const StackShape& shape)
    : weight_(weights.matrix(module + ".weight", 1, width)), epsilon_(shape.epsilon) {
  if (!shape.rms_norms) bias_ = weights.matrix(module + ".bias", 1, width);
}

Norm NormWeights::norm() const {
  return {{weight_.data(), weight_.data() + weight_.size()},
          {bias_.data(), bias_.data() + bias_.size()},
          epsilon_};
}

void NormWeights::apply(Context& cpu, Rows x) const {
  const View vectors(x, x.cols() / weight_.size());
  normalize(cpu, norm(), vectors, vectors);
}

Block::Block(Weights& weights, const std::string& prefix, const BlockNames& names, const StackShape& shape,
             Type type)
    : shape_(shape),
      attention_norm_(weights, prefix + names.attention_norm, shape.width, shape),
      mlp_norm_(weights, prefix + names.mlp_norm, shape.width, shape) {
  const Index queries = shape.heads * shape.head_dim;
  const Index keys = shape.key_heads * shape.head_dim;
  std::vector<LinearPart> qkv{{prefix + names.qkv[0], queries + 2 * keys}};
  if (names.qkv.size() == 3) {
    qkv = {{prefix + names.qkv[0], queries}, {prefix + names.qkv[1], keys}, {prefix + names.qkv[2], keys}};
  }
  qkv_ = weights.linear(qkv, shape.width, shape.qkv_bias, {.type = type});
  if (shape.head_norms) {
    query_norm_ = NormWeights(weights, prefix + "self_attn.q_norm", shape.head_dim, shape);
    key_norm_ = NormWeights(weights, prefix + "self_attn.k_norm", shape.head_dim, shape);
  }
  attention_output_ = weights.linear({{prefix + names.attention_output, shape.width}}, queries,
                                     shape.output_bias, {.type = type});

  std::vector<LinearPart> mlp_inputs;
  mlp_inputs.reserve(names.mlp_inputs.size());
  for (const std::string& name : names.mlp_inputs) mlp_inputs.push_back({prefix + name, shape.mlp_width});
  mlp_input_ =
      weights.linear(mlp_inputs, shape.width, shape.mlp_bias,
                     {.type = type, .activation = shape.activation, .gated = mlp_inputs.size() == 2});
  mlp_output_ = weights.linear({{prefix + names.mlp_output, shape.width}}, shape.mlp_width, shape.mlp_bias,
                               {.type = type});
}

std::size_t Block::weight_bytes() const {
  return qkv_.bytes() + attention_output_.bytes() + mlp_input_.bytes() + mlp_output_.bytes();
}

void Block::apply(Context& cpu, Rows hidden, const Attention& attention, Workspace& work,
                  Index first_wanted) const {
  const Index first_key = shape_.heads, first_value = first_key + shape_.key_heads;
  work.qkv.resize(hidden.rows(), qkv_.outputs());
  work.attended.resize(hidden.rows(), attention_output_.inputs());
  const View heads(work.qkv, first_value + shape_.key_heads);
  const View q = heads.heads({0, first_key}), k = heads.heads({first_key, first_value});

  qkv_.apply(cpu, {hidden, 1}, {work.qkv, 1}, {.norm = attention_norm_.norm()});
  const HeadNorms norms = shape_.head_norms ? HeadNorms{query_norm_.norm(), key_norm_.norm()} : HeadNorms{};
  attention({q, k, heads.heads({first_value, heads.heads()})}, norms, {work.attended, shape_.heads});

  const Span wanted{first_wanted, hidden.rows()};
  const View residual = View(hidden, 1).tokens(wanted);
  attention_output_.apply(cpu, ConstView(work.attended, 1).tokens(wanted), residual, {.accumulate = true});
  mlp_input_.apply(cpu, residual, residual,
                   {.norm = mlp_norm_.norm(), .then = &mlp_output_, .accumulate = true});
}

}  // namespace polyrope::vlm
