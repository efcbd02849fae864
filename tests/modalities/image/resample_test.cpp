#include <hwy/targets.h>

#include <opencv2/imgcodecs.hpp>

#include "modalities/image/images.h"
#include "polyrope/image.h"
#include "support/refusal.h"

namespace polyrope::testing {
namespace {

TEST(Resample, GivesPillowsBitsOnEveryInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    int compared = 0;
    for (const auto& entry : std::filesystem::directory_iterator(kPillowData)) {
      const std::string name = entry.path().filename();
      const bool is_lanczos = name.find("-lanczos-") != std::string::npos;
      if (!is_lanczos && name.find("-bicubic-") == std::string::npos) continue;
      const cv::Mat source = cv::imread(kPillowData / (name.substr(0, name.find('-')) + ".png"));
      const cv::Mat expected = cv::imread(entry.path());
      const cv::Mat got = resample(source, expected.size(), is_lanczos ? Filter::kLanczos : Filter::kBicubic);
      EXPECT_EQ(difference(got, expected), 0) << name << " on " << hwy::TargetName(target);
      ++compared;
    }
    EXPECT_EQ(compared, 20);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Resample, IgnoresStridesAndTheThreadCount) {
  const cv::Mat crop = noise({700, 500})({3, 5, 641, 483});
  const cv::Mat threaded = resample(crop, {333, 530});
  cv::setNumThreads(1);
  EXPECT_EQ(difference(resample(crop.clone(), {333, 530}), threaded), 0);
  cv::setNumThreads(-1);
}

TEST(Resample, RefusesAnImpossibleSize) {
  EXPECT_THAT([] { resample(noise({4, 3}), {0, 3}); }, Refuses("0x3"));
  EXPECT_THAT([] { resample(noise({4, 3}), {100'000, 100'000}); }, Refuses("limit"));
}

}  // namespace
}  // namespace polyrope::testing
