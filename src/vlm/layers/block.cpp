#include "vlm/layers/block.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace polyrope::vlm {
namespace {

constexpr Index kRowsPerTask = 16;
/// Enough rows to pay for reading the weights, and few enough that the MLP's activations stay small.
constexpr Index kMaxBatchRows = 1280;

std::span<float> row_of(Rows& rows, Index row) {
  return {&rows(row, 0), static_cast<std::size_t>(rows.cols())};
}

}  // namespace

void for_each_row(Context& cpu, Index rows, const std::function<void(Index)>& task) {
  const auto run = [&](Index part) {
    for (Index row = part * kRowsPerTask; row < std::min(rows, (part + 1) * kRowsPerTask); ++row) task(row);
  };
  if (rows <= kRowsPerTask) return run(0);
  cpu.for_each(divide_up(rows, kRowsPerTask), run);
}

void add_rows(Context& cpu, Rows to, const Eigen::Ref<const TokenMatrix<>>& addend) {
  for_each_row(cpu, to.rows(), [&](Index row) { add_row(row_of(to, row), addend.row(row).data()); });
}

void activate_rows(Context& cpu, Activation activation, Rows x) {
  for_each_row(cpu, x.rows(), [&](Index row) { activate_row(activation, row_of(x, row), nullptr); });
}

Norm::Norm(Weights& weights, const std::string& module, Index width, const StackShape& shape)
    : weight_(weights.matrix(module + ".weight", 1, width)), epsilon_(shape.epsilon) {
  if (!shape.rms_norms) bias_ = weights.matrix(module + ".bias", 1, width);
}

void Norm::apply(Context& cpu, const Eigen::Ref<const TokenMatrix<>>& x, Rows out) const {
  const auto width = static_cast<std::size_t>(weight_.size());
  const float* bias = bias_.size() > 0 ? bias_.data() : nullptr;
  for_each_row(cpu, x.rows(), [&](Index row) {
    for (Index at = 0; at < x.cols(); at += weight_.size()) {
      normalise_row({x.row(row).data() + at, width}, weight_.data(), bias, epsilon_, &out(row, at));
    }
  });
}

Block::Block(Weights& weights, const std::string& prefix, const BlockNames& names, const StackShape& shape)
    : shape_(shape),
      attention_norm_(weights, prefix + names.attention_norm, shape.width, shape),
      mlp_norm_(weights, prefix + names.mlp_norm, shape.width, shape) {
  const Index queries = shape.heads * shape.head_dim;
  const Index keys = shape.key_heads * shape.head_dim;
  std::vector<Projection> qkv{{prefix + names.qkv[0], queries + 2 * keys}};
  if (names.qkv.size() == 3) {
    qkv = {{prefix + names.qkv[0], queries}, {prefix + names.qkv[1], keys}, {prefix + names.qkv[2], keys}};
  }
  qkv_ = weights.linear(qkv, shape.width, shape.qkv_bias);
  if (shape.head_norms) {
    query_norm_ = Norm(weights, prefix + "self_attn.q_norm", shape.head_dim, shape);
    key_norm_ = Norm(weights, prefix + "self_attn.k_norm", shape.head_dim, shape);
  }
  attention_output_ =
      weights.linear({{prefix + names.attention_output, shape.width}}, queries, shape.output_bias);

  std::vector<Projection> mlp_inputs;
  mlp_inputs.reserve(names.mlp_inputs.size());
  for (const std::string& name : names.mlp_inputs) mlp_inputs.push_back({prefix + name, shape.mlp_width});
  mlp_input_ = weights.linear(mlp_inputs, shape.width, shape.mlp_bias);
  mlp_output_ = weights.linear({{prefix + names.mlp_output, shape.width}}, shape.mlp_width, shape.mlp_bias);
}

void Block::apply(Context& cpu, Rows hidden, const Attention& attention, Workspace& work,
                  Index first_wanted) const {
  const Index tokens = hidden.rows();
  const Index batches = divide_up(tokens, kMaxBatchRows);
  const Index batch = divide_up(tokens, batches);
  work.qkv.resize(tokens, qkv_.outputs());
  work.attended.resize(tokens, attention_output_.inputs());
  work.narrow.resize(batch, shape_.width);
  work.wide.resize(batch, mlp_input_.outputs());

  for (Index row = 0; row < tokens; row += batch) {
    const Index rows = std::min(batch, tokens - row);
    project_qkv(cpu, hidden.middleRows(row, rows), work.qkv.middleRows(row, rows), work);
  }

  const Index first_value = shape_.heads + shape_.key_heads;
  const ConstView heads(work.qkv, first_value + shape_.key_heads);
  attention({heads.heads({0, shape_.heads}), heads.heads({shape_.heads, first_value}),
             heads.heads({first_value, heads.heads()})},
            {work.attended, shape_.heads});

  for (Index row = first_wanted; row < tokens; row += batch) {
    const Index rows = std::min(batch, tokens - row);
    feed_forward(cpu, hidden.middleRows(row, rows), work.attended.middleRows(row, rows), work);
  }
}

void Block::project_qkv(Context& cpu, const Rows& hidden, Rows qkv, Workspace& work) const {
  Rows normed = work.narrow.topRows(hidden.rows());
  attention_norm_.apply(cpu, hidden, normed);
  qkv_.apply(cpu, {normed, 1}, {qkv, 1});
  if (!shape_.head_norms) return;
  Rows queries = qkv.leftCols(shape_.heads * shape_.head_dim);
  Rows keys = qkv.middleCols(queries.cols(), shape_.key_heads * shape_.head_dim);
  query_norm_.apply(cpu, queries, queries);
  key_norm_.apply(cpu, keys, keys);
}

void Block::feed_forward(Context& cpu, const Rows& hidden, Rows attended, Workspace& work) const {
  Rows narrow = work.narrow.topRows(hidden.rows());
  Rows wide = work.wide.topRows(hidden.rows());
  Rows active = wide.leftCols(shape_.mlp_width);
  const bool gated = wide.cols() > active.cols();

  attention_output_.apply(cpu, {attended, 1}, {narrow, 1});
  add_rows(cpu, hidden, narrow);
  mlp_norm_.apply(cpu, hidden, narrow);
  mlp_input_.apply(cpu, {narrow, 1}, {wide, 1});
  for_each_row(cpu, hidden.rows(), [&](Index row) {
    activate_row(shape_.activation, row_of(active, row), gated ? &wide(row, active.cols()) : nullptr);
  });
  mlp_output_.apply(cpu, {active, 1}, {narrow, 1});
  add_rows(cpu, hidden, narrow);
}

}  // namespace polyrope::vlm
