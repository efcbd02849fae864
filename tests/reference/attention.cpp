#include "reference/attention.h"

#include <algorithm>
#include <limits>

namespace polyrope::reference {

Matrix rotated(Matrix x, const RotaryTable& table, const Coordinates& coordinates) {
  const Index heads = x.cols() / table.head_dim;
  const Index pairs = std::ssize(table.pairs);
  for (Index token = 0; token < x.rows(); ++token) {
    for (Index head = 0; head < heads; ++head) {
      for (Index pair = 0; pair < pairs; ++pair) {
        const Index column = head / (heads / table.heads()) * pairs + pair;
        double angle = 0;
        for (Index axis = 0; axis < table.axes(); ++axis) {
          angle += coordinates(token, axis) * table.frequencies(axis, column);
        }
        double& a = x(token, head * table.head_dim + table.pairs[pair].first);
        double& b = x(token, head * table.head_dim + table.pairs[pair].second);
        const double rotated_a = table.gain * (a * std::cos(angle) - b * std::sin(angle));
        b = table.gain * (b * std::cos(angle) + a * std::sin(angle));
        a = rotated_a;
      }
    }
  }
  return x;
}

Matrix normalized(Matrix x, const std::vector<float>& weight, double epsilon) {
  const Index width = std::ssize(weight);
  for (Index token = 0; token < x.rows(); ++token) {
    for (Index first = 0; width > 0 && first < x.cols(); first += width) {
      double squares = 0;
      for (Index channel = 0; channel < width; ++channel) squares += std::pow(x(token, first + channel), 2);
      const double size = std::sqrt(squares / static_cast<double>(width) + epsilon);
      for (Index channel = 0; channel < width; ++channel) x(token, first + channel) *= weight[channel] / size;
    }
  }
  return x;
}

Attention attention(const Problem& p) {
  const Index width = p.q.cols() / p.heads;
  const Index value_width = p.v.cols() / p.key_heads;
  Attention result{Matrix::Zero(p.q.rows(), p.heads * value_width), Matrix(p.q.rows(), p.heads)};
  for (Index head = 0; head < p.heads; ++head) {
    const Index key_head = head / (p.heads / p.key_heads);
    Matrix weights =
        p.q.middleCols(head * width, width) * p.k.middleCols(key_head * width, width).transpose();
    for (Index query = 0; query < p.q.rows(); ++query) {
      const double sink = p.sinks.empty() ? -std::numeric_limits<double>::infinity() : p.sinks[head];
      double largest = std::max(sink, std::numeric_limits<double>::lowest());
      for (Index key = 0; key < p.k.rows(); ++key) {
        if (!p.sees(query, key)) continue;
        double score = weights(query, key) * p.scale;
        if (p.soft_cap > 0) score = p.soft_cap * std::tanh(score / p.soft_cap);
        weights(query, key) = score + (p.bias ? p.bias(head, query, key) : 0);
        largest = std::max(largest, weights(query, key));
      }
      for (Index key = 0; key < p.k.rows(); ++key) {
        weights(query, key) = p.sees(query, key) ? std::exp(weights(query, key) - largest) : 0;
      }
      const double sum = weights.row(query).sum() + std::exp(sink - largest);
      if (sum > 0) weights.row(query) /= sum;
      for (Index key = 0; p.value_bias && key < p.k.rows(); ++key) {
        result.out.row(query).segment(head * value_width, value_width) +=
            weights(query, key) * p.value_bias(head, query, key);
      }
      result.log_sum_exp(query, head) = largest + std::log(sum);
    }
    result.out.middleCols(head * value_width, value_width) +=
        weights * p.v.middleCols(key_head * value_width, value_width);
  }
  return result;
}

Gradients gradients(const Problem& p, const Matrix& out_grad) {
  const Index width = p.q.cols() / p.heads, value_width = p.v.cols() / p.key_heads;
  const Attention forward = attention(p);
  Gradients result{0 * p.q, 0 * p.k, 0 * p.v};
  for (Index head = 0; head < p.heads; ++head) {
    const Index key_head = head / (p.heads / p.key_heads);
    const Matrix q = p.q.middleCols(head * width, width), k = p.k.middleCols(key_head * width, width);
    const Matrix v = p.v.middleCols(key_head * value_width, value_width),
                 arriving = out_grad.middleCols(head * value_width, value_width);
    Matrix weights = q * k.transpose(), scores = arriving * v.transpose();
    for (Index query = 0; query < q.rows(); ++query) {
      double mean = 0;
      for (Index key = 0; key < k.rows(); ++key) {
        weights(query, key) = p.sees(query, key)
                                  ? std::exp(p.scale * weights(query, key) - forward.log_sum_exp(query, head))
                                  : 0;
        mean += weights(query, key) * scores(query, key);
      }
      for (Index key = 0; key < k.rows(); ++key)
        scores(query, key) = p.scale * weights(query, key) * (scores(query, key) - mean);
    }
    result.q.middleCols(head * width, width) += scores * k;
    result.k.middleCols(key_head * width, width) += Matrix(scores.transpose()) * q;
    result.v.middleCols(key_head * value_width, value_width) += Matrix(weights.transpose()) * arriving;
  }
  return result;
}

Sees causal(Index queries, Index keys) {
  return [lead = keys - queries](Index query, Index key) { return key <= query + lead; };
}

double error(const Matrix& got, const Matrix& wanted) {
  const Eigen::ArrayXd errors = (got - wanted).rowwise().norm();
  const double typical = wanted.norm() / std::sqrt(static_cast<double>(wanted.rows()));
  const double worst = (errors / wanted.rowwise().norm().array().max(typical)).maxCoeff();
  return std::max((got - wanted).norm() / wanted.norm(), worst / 3);  // NaN in the first wins
}

}  // namespace polyrope::reference
