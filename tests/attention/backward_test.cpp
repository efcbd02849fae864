#include "polyrope/backward.h"

#include "attention/case.h"

namespace polyrope::testing {
namespace {

using reference::Matrix;

struct Gradients {
  explicit Gradients(const Case& test)
      : q(test.q.view().shape()), k(test.k.view().shape()), v(test.v.view().shape()) {}

  bool operator==(const Gradients&) const = default;

  Tensor q, k, v;
};

Gradients gradients_of(const Case& test, const Tensor& out_grad, AttendOptions options, int threads) {
  Context cpu({.threads = threads, .always_onednn = kAlwaysOneDnn});
  const Tensor out = test.blank_out();
  std::vector<float> sums(test.sizes.queries * test.sizes.heads);
  options.log_sum_exp = sums;
  attend(cpu, {test.q, test.k, test.v}, test.angles, out, options);
  Gradients gradients(test);
  attend_backward(cpu, {test.q, test.k, test.v}, test.angles, {out, sums, out_grad},
                  {gradients.q, gradients.k, gradients.v}, options);
  return gradients;
}

TEST(Backward, MatchesTheOracleWithTheSameBitsOnAnyThreads) {
  struct Trial {
    Sizes sizes;
    Mask mask;
    reference::Sees sees;
  };
  const Trial trials[] = {
      {{.keys = 300, .heads = 4, .key_heads = 1, .width = 24, .value_width = 40}, Mask::causal(), sees_past},
      {{.keys = 530, .queries = 37, .heads = 6, .width = 64},
       Mask::sliding({.recent = 90, .sinks = 2}),
       [](Index slot, Index key) { return key <= slot && (slot - key < 90 || key < 2); }},
      {{.keys = 331, .heads = 2, .width = 7},
       Mask::none().with_segments({0, 1, 1, 64, 331}),
       [](Index slot, Index key) { return (slot < 1) == (key < 1) && (slot < 64) == (key < 64); }}};
  for (const auto& [sizes, mask, sees] : trials) {
    Convention convention = three_axes(sizes.width);
    convention.scaling = {.type = Scaling::kYarn, .factor = 4};
    convention.trained_length = 64;
    Case test(sizes, convention);
    const Tensor out_grad = Tensor::random(test.random, test.blank_out().view().shape());
    reference::Problem problem = test.problem();
    problem.sees = [&](Index query, Index key) { return sees(query + sizes.keys - sizes.queries, key); };
    const reference::Gradients wanted = reference::gradients(problem, out_grad.values());
    // The transpose of a rotation is that by the opposite angles.
    const auto unrotated = [&](const Matrix& x) {
      return reference::rotated(x, test.angles.table(), -test.angles.coordinates().bottomRows(x.rows()));
    };
    for (const Type precision : {Type::kF32, Type::kBf16}) {
      const Gradients got = gradients_of(test, out_grad, {.mask = mask, .precision = precision}, 3);
      EXPECT_LT(reference::error(got.q.values(), unrotated(wanted.q)), tolerance(precision)) << sizes.keys;
      EXPECT_LT(reference::error(got.k.values(), unrotated(wanted.k)), tolerance(precision)) << sizes.keys;
      EXPECT_LT(reference::error(got.v.values(), wanted.v), tolerance(precision)) << sizes.keys;
      EXPECT_TRUE(got == gradients_of(test, out_grad, {.mask = mask, .precision = precision}, 1));
    }
    Context cpu;
    const Tensor rotated_back(wanted.k, sizes.key_heads);
    rotate_backward(cpu, test.angles, rotated_back);
    EXPECT_LT(reference::error(rotated_back.values(), unrotated(wanted.k)), 1e-6);
  }
}

TEST(Backward, RefusesWhatItDoesNotFollow) {
  const Case test({.keys = 9});
  EXPECT_THAT([&] { gradients_of(test, test.q, {.soft_cap = 5}, 1); }, Refuses("does not follow a soft cap"));
  EXPECT_THAT([&] { gradients_of(test, test.k, {}, 1); }, Refuses("out_grad has the shape"));
}

}  // namespace
}  // namespace polyrope::testing
