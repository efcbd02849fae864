#include "tools/demo/plain.h"

#include <algorithm>
#include <cmath>

namespace demo {

pr::TokenMatrix<double> plain_attention(const Layer& layer, const pr::Sequence& sequence,
                                        pr::Index image_tokens) {
  using Doubles = pr::TokenMatrix<double>;
  const pr::RotaryTable table = sequence.convention().table();
  const Doubles angles = sequence.coordinates() * table.frequencies;
  const Eigen::ArrayXXd cos = table.gain * angles.array().cos(), sin = table.gain * angles.array().sin();
  const int width = table.head_dim;

  Doubles out(layer.values.rows(), layer.values.cols());
  for (int head = 0; head < kHeads; ++head) {
    Doubles keys = layer.keys.middleCols(head * width, width).cast<double>();
    for (pr::Index pair = 0; pair < std::ssize(table.pairs); ++pair) {
      const auto [first, second] = table.pairs[pair];
      const Eigen::ArrayXd x = keys.col(first), y = keys.col(second);
      keys.col(first) = x * cos.col(pair) - y * sin.col(pair);
      keys.col(second) = y * cos.col(pair) + x * sin.col(pair);
    }

    Doubles weights = (keys * keys.transpose() / std::sqrt(width)).array().exp();
    for (pr::Index query = 0; query < weights.rows(); ++query) {
      weights.row(query).tail(weights.cols() - std::max(query + 1, image_tokens)).setZero();
      weights.row(query) /= weights.row(query).sum();
    }
    out.middleCols(head * width, width) =
        weights * layer.values.middleCols(head * width, width).cast<double>();
  }
  return out;
}

}  // namespace demo
