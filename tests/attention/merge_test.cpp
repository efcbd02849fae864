#include "attention/case.h"

namespace polyrope::testing {
namespace {

TEST(Merge, JoinsSharesOfTheKeysIntoTheWhole) {
  const Case test({.keys = 200, .queries = 7});
  const Convention convention = three_axes(32);
  const Angles query_angles = convention.angles(test.angles.coordinates().bottomRows(7));
  Context cpu;

  const Span shares[] = {{0, 33}, {33, 33}, {33, 200}};
  std::vector<Tensor> outs(3, test.blank_out());
  std::vector<std::vector<float>> sums(3, std::vector<float>(28));
  std::vector<Partial> parts;
  for (size_t index = 0; index < 3; ++index) {
    const Span keys = shares[index];
    attend(cpu, {test.q, test.k.view().tokens(keys), test.v.view().tokens(keys)},
           convention.angles(test.angles.coordinates().middleRows(keys.begin, keys.size())), outs[index],
           {.log_sum_exp = sums[index], .query_angles = &query_angles});
    parts.push_back({outs[index], sums[index]});
  }

  const Tensor out = test.blank_out();
  TokenMatrix<float> log_sum_exp(7, 4);
  merge(cpu, parts, out, std::span(log_sum_exp.data(), 28));
  const reference::Attention wanted = test.expected(sees_all);
  EXPECT_LT(reference::error(out.values(), wanted.out), 1e-5);
  EXPECT_LT(reference::error(log_sum_exp.cast<double>(), wanted.log_sum_exp), 1e-6);

  merge(cpu, std::span(parts).subspan(1, 1), out);
  EXPECT_TRUE(out.values().isZero(0));
  parts[0].log_sum_exp = {};
  EXPECT_THAT([&] { merge(cpu, parts, out); }, Refuses("log_sum_exp has 0"));
}

}  // namespace
}  // namespace polyrope::testing
