#include "kernels/softmax.h"

#include <gtest/gtest.h>

#include "kernels/rope.h"
#include "kernels/scores.h"
#include "support/other_machines.h"
#include "support/tensor.h"

namespace polyrope::kernels {
namespace {

TEST(OnlineSoftmax, ScalesItsInputAndSumsTheWeightsAsTheyWereRounded) {
  constexpr Index kRows = 19, kWidth = 64;
  for (const Type type : {Type::kF32, Type::kBf16}) {
    TokenMatrix<> products = 4 * TokenMatrix<>::Random(kRows, kWidth), weighted(kRows, 16);
    const Eigen::VectorXf scales = Eigen::VectorXf::LinSpaced(kRows + 16, 1, 2), offsets = 300 * scales;
    const Eigen::ArrayXXd scores =
        (scales.head(kRows).cast<double>().asDiagonal() * products.cast<double>()).colwise() +
        offsets.head(kRows).cast<double>();
    Eigen::VectorXf references = Eigen::VectorXf::Constant(kRows, OnlineSoftmax::kNoReference);
    Eigen::VectorXf sums = Eigen::VectorXf::Zero(kRows);
    const testing::Tensor weights({kRows, 1, kWidth}, type);
    update_softmax({products.data(), Type::kF32, kRows, kWidth}, {scales.data(), offsets.data()},
                   {weights.view().data(), type, kRows, kWidth},
                   {references.data(), sums.data(), {weighted.data(), Type::kF32, kRows, 16}});

    const Eigen::ArrayXXd wanted =
        ((scores.colwise() - references.cast<double>().array()) * std::log(2.0)).exp();
    EXPECT_LT((weights.values().array() / wanted - 1).abs().maxCoeff(),
              type == Type::kF32 ? 2e-6 : 0x1p-8 + 2e-4);
    EXPECT_LT(reference::error(sums.cast<double>(), weights.values().rowwise().sum()), 1e-6);
  }
}

TEST(SoftCap, FollowsTanhAndKeepsNaN) {
  for (const bool coarse : {false, true}) {
    Eigen::ArrayXf scores = Eigen::ArrayXf::LinSpaced(1024, -8, 8).cube();
    scores[0] = -INFINITY;
    const Eigen::ArrayXd wanted = 30 * (scores.cast<double>() / 30).tanh();
    adjust_scores({scores.data(), Type::kF32, 1, scores.size()}, {}, {30, coarse});
    EXPECT_LT(((scores.cast<double>() - wanted).abs() / wanted.abs().max(1e-9)).maxCoeff(),
              coarse ? 1e-4 : 1e-6);
    scores[7] = NAN;
    adjust_scores({scores.data(), Type::kF32, 1, scores.size()}, {}, {30, coarse});
    EXPECT_TRUE(std::isnan(scores[7]));
  }
}

TEST(Bf16Rounding, SendsTiesToEvenInCopiesAndInRotation) {
  // 1.5 x an odd number of 1/128ths lies halfway between two bf16 numbers.
  constexpr Index kWidth = 42;
  const reference::Matrix odd = Eigen::RowVectorXd::LinSpaced(kWidth, 129, 211).cwiseMin(169) / 128;
  const reference::Matrix wanted = testing::Tensor(1.5 * odd, 1, Type::kBf16).values();
  const testing::Tensor x(odd, 1, Type::kBf16), copied({1, 1, kWidth}, Type::kBf16);
  const Rows row{x.view().data(), Type::kBf16, 1, kWidth};
  const std::vector<float> cos(kWidth, 1.5F), sin(kWidth, 0);
  convert(row, {copied.view().data(), Type::kBf16, 1, kWidth}, {cos.data()});
  EXPECT_EQ(copied.values(), wanted);
  const PairRun halves{.second = kWidth / 2, .count = kWidth / 2};
  rotate(row, {.pair_runs = std::span(&halves, 1), .cos = cos.data(), .sin = sin.data()});
  EXPECT_EQ(x.values(), wanted);
}

}  // namespace
}  // namespace polyrope::kernels
