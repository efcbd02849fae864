#include "kernels/quant/hadamard.h"

#include <gtest/gtest.h>

#include "support/other_machines.h"
#include "support/tensor.h"

namespace polyrope::kernels {
namespace {

TEST(Hadamard, IsOrthonormalSpreadsEachChannelEvenlyAndCanBeUndone) {
  const TokenMatrix<> identity = TokenMatrix<>::Identity(128, 128);
  TokenMatrix<> x = identity;
  const std::vector<float> ones(128, 1), twos(128, 2);
  hadamard({x.data(), Type::kF32, 128, 128}, ones.data());
  EXPECT_EQ(x * x.transpose(), identity);
  EXPECT_TRUE((x.bottomRightCorner(64, 64).array().abs() == 0.125F).all());
  // A mean that all channels share does not pile up in one, where it would be 8.
  EXPECT_LT(x.colwise().sum().cwiseAbs().maxCoeff(), 3);
  inverse_hadamard({x.data(), Type::kF32, 128, 128}, twos.data());
  EXPECT_EQ(x, 2 * identity);
}

}  // namespace
}  // namespace polyrope::kernels
