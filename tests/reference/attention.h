// The oracle for rotation and attention: naive, in double, and sharing no code with src/.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <functional>
#include <vector>

#include "polyrope/angles.h"

namespace polyrope::reference {

/// A row for each token, its heads side by side.
using Matrix = Eigen::MatrixXd;
using Sees = std::function<bool(Index query, Index key)>;

Matrix rotated(Matrix x, const RotaryTable& table, const Coordinates& coordinates);

/// An RMS norm of each head.
Matrix normalized(Matrix x, const std::vector<float>& weight, double epsilon);

struct Attention {
  Matrix out;
  Matrix log_sum_exp;
};

struct Problem {
  /// Already rotated.
  Matrix q, k, v;
  Index heads = 1;
  Index key_heads = 1;
  Sees sees = [](Index, Index) { return true; };
  double scale = 1 / std::sqrt(static_cast<double>(q.cols()) / static_cast<double>(heads));
  /// 0: none.
  double soft_cap = 0;
  /// One more logit for each head, if any.
  std::vector<float> sinks;
  /// Added to the scaled and capped score.
  std::function<double(Index head, Index query, Index key)> bias;
  /// Added to the value that this query takes from this key.
  std::function<Eigen::RowVectorXd(Index head, Index query, Index key)> value_bias;
};

Attention attention(const Problem& p);

struct Gradients {
  Matrix q, k, v;
};

/// Of the sum of out x out_grad, for a problem with nothing but a mask and a scale.
Gradients gradients(const Problem& p, const Matrix& out_grad);

/// The queries are the last of the keys.
Sees causal(Index queries, Index keys);

/// The relative L2 error of the whole, or a third of the worst token's if that is more: one norm over all
/// tokens would hide a single wrong one. A token is measured against its own norm, or the typical one if that
/// is larger.
double error(const Matrix& got, const Matrix& wanted);

}  // namespace polyrope::reference
