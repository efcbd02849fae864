#include <gtest/gtest.h>

#include "fuzz/targets.h"

namespace polyrope::fuzz {
namespace {

class FuzzTarget : public ::testing::TestWithParam<Target> {};

INSTANTIATE_TEST_SUITE_P(, FuzzTarget, ::testing::ValuesIn(targets()),
                         [](const auto& info) { return std::string(info.param.name); });

TEST_P(FuzzTarget, AcceptsItsSeedsAndSurvivesEdgeValuesInThem) {
  const std::vector<std::string> seeds = GetParam().seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) EXPECT_NO_THROW(GetParam().read(seed)) << seed.substr(0, 200);
  std::minstd_rand random(1);
  for (int round = 0; round < 40; ++round) {
    const std::string input = with_an_edge_value(seeds[random() % seeds.size()], random);
    EXPECT_NO_THROW(accepts(GetParam(), input)) << "round " << round;
  }
}

}  // namespace
}  // namespace polyrope::fuzz
