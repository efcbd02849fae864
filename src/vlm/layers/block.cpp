#include "vlm/layers/block.h"

namespace polyrope::vlm {
namespace {

/// A gate and its values may be stored as one matrix or as two.
Linear mlp_input(Weights& weights, const std::string& prefix, const BlockNames& names,
                 const StackShape& shape, Type type) {
  const Index outputs = shape.mlp_width * (names.gated_mlp ? 2 : 1);
  std::vector<LinearPart> parts;
  parts.reserve(names.mlp_inputs.size());
  for (const std::string& name : names.mlp_inputs)
    parts.push_back({prefix + name, outputs / std::ssize(names.mlp_inputs)});
  return weights.linear(parts, shape.width, shape.mlp_bias,
                        {.type = type, .activation = shape.activation, .gated = names.gated_mlp});
}

/// residual += the projection of x, which goes through `post_norm` first if there is one.
void add_branch(const Pass& pass, const Linear& linear, ConstView x, Fusion fusion,
                const std::optional<NormWeights>& post_norm, Rows residual) {
  fusion.accumulate = !post_norm;
  if (!post_norm) return linear.apply(pass.cpu, x, {residual, 1}, fusion);
  TokenMatrix<>& update = pass.work.update;
  update.resize(residual.rows(), residual.cols());
  linear.apply(pass.cpu, x, {update, 1}, fusion);
  post_norm->apply(pass.cpu, update);
  add_rows(pass.cpu, residual, update);
}

}  // namespace

Block::Block(Weights& weights, const std::string& prefix, const BlockNames& names, const StackShape& shape,
             Type type, std::unique_ptr<const Mixer> mixer)
    : mixer_norm_(weights, prefix + names.mixer_norm, shape.width, shape.norms),
      mixer_(std::move(mixer)),
      mixer_output_(weights.linear({{prefix + names.mixer_output, shape.width}}, mixer_->outputs(),
                                   shape.output_bias, {.type = type})),
      mixer_post_norm_(optional_norm(weights, prefix, names.mixer_post_norm, shape.width, shape.norms)),
      mlp_norm_(weights, prefix + names.mlp_norm, shape.width, shape.norms),
      mlp_input_(mlp_input(weights, prefix, names, shape, type)),
      mlp_output_(weights.linear({{prefix + names.mlp_output, shape.width}}, shape.mlp_width, shape.mlp_bias,
                                 {.type = type})),
      mlp_post_norm_(optional_norm(weights, prefix, names.mlp_post_norm, shape.width, shape.norms)) {}

void Block::apply(const Pass& pass, Rows hidden, Index first_wanted) const {
  TokenMatrix<>& mixed = pass.work.mixed;
  mixed.resize(hidden.rows(), mixer_->outputs());
  mixer_->apply(pass, {hidden, 1}, mixer_norm_.norm(), mixed);

  const Rows residual = hidden.bottomRows(hidden.rows() - first_wanted);
  add_branch(pass, mixer_output_, {mixed.bottomRows(residual.rows()), 1}, {}, mixer_post_norm_, residual);
  add_branch(pass, mlp_input_, {residual, 1}, {.norm = mlp_norm_.norm(), .then = &mlp_output_},
             mlp_post_norm_, residual);
}

}  // namespace polyrope::vlm
