#include "attention/case.h"

namespace polyrope::testing {
namespace {

TEST(View, CopyRoundsAsEigenDoesAndKeepsSpecialValues) {
  std::mt19937 random(6);
  reference::Matrix values = Tensor::random(random, {3, 1, 45}).values();
  values.row(0).head(8) << INFINITY, -INFINITY, 1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1e-7, 7e4, -0.0;
  for (const Type type : {Type::kBf16, Type::kF16}) {
    const Tensor narrow({3, 1, 45}, type);
    copy(Tensor(values, 1), narrow);
    EXPECT_TRUE(narrow == Tensor(values, 1, type));
    const Tensor wide({3, 1, 45});
    copy(narrow, wide);
    EXPECT_EQ(wide.values(), narrow.values());
    copy(Tensor({3, 1, 45}), narrow);
    EXPECT_TRUE(narrow.values().array().isNaN().all());
  }
}

TEST(View, RefusesImpossibleShapesAndSlices) {
  TokenMatrix<float> matrix(4, 6);
  const View view(matrix, 2);
  EXPECT_EQ(view.tokens({1, 3}).heads({1, 2}).channels({2, 3}).data(), &matrix(1, 5));
  EXPECT_THAT([&] { View(matrix, 4); }, Refuses("4 heads"));
  EXPECT_THAT([&] { view.tokens({2, 5}); }, Refuses("tokens [2, 5)"));
  EXPECT_THAT([&] { View(matrix.data(), {-1, 1, 1}); }, Refuses("negative"));
  EXPECT_THAT([&] { View(matrix.data(), {Index{1} << 40, Index{1} << 40, 8}); }, Refuses("limit"));
  EXPECT_THAT([&] { View(nullptr, Type::kF32, {1, 1, 1}); }, Refuses("no data"));
}

TEST(Context, RethrowsWhatATaskThrowsAndGoesOnWorking) {
  Context cpu({.threads = 3});
  const auto throw_once = [](Index index) {
    if (index == 41) throw Error("task 41");
  };
  EXPECT_THAT([&] { cpu.for_each(100, throw_once); }, Refuses("task 41"));
  std::vector<int> calls(100);
  cpu.for_each(100, [&](Index index) { ++calls[index]; });
  EXPECT_THAT(calls, ::testing::Each(1));
  EXPECT_THAT([] { Context({.threads = -1}); }, Refuses("threads is -1"));
}

}  // namespace
}  // namespace polyrope::testing
