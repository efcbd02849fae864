#include "modalities/image/images.h"
#include "modalities/video/clips.h"
#include "polyrope/image.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

const std::filesystem::path kImages = kPillowData / "formats";

TEST(Animations, ThatAreRefusedAsImagesAreVideos) {
  for (const std::string extension : {"webp", "gif", "png"}) {
    SCOPED_TRACE(extension);
    const VideoClip clip = densely(kImages / ("refused-animated." + extension));
    const std::vector<cv::Mat> frames = frames_of(clip);
    ASSERT_EQ(frames.size(), 2U);
    EXPECT_NEAR(clip.duration(), 0.5, 1e-9);
    EXPECT_EQ(difference(frames[0], read_image(kImages / "scene.png")), 0);
    EXPECT_EQ(difference(frames[1], read_image(kImages / "grey.png")), 0);
  }
}

TEST(Animations, InWebpAreUprightOnWhiteAndTimedAsInABrowser) {
  const VideoClip clip = densely(kImages / "refused-uneven.webp");
  EXPECT_NEAR(clip.duration(), 0.3 + 0.1 + 0.6, 1e-9);  // the second frame states 0 ms
  const std::vector<cv::Mat> frames = frames_of(clip);
  ASSERT_FALSE(frames.empty());
  EXPECT_EQ(difference(frames.front(), read_image(kImages / "on-white.png")), 0);
  EXPECT_EQ(difference(frames.back(), frames.front()), 0);
}

TEST(Animations, InWebpAreRefusedIfCutShort) {
  const ScratchFolder folder;
  const std::string bytes = contents_of(kImages / "refused-animated.webp");
  EXPECT_THAT([&] { densely(folder.write("cut", bytes.substr(0, bytes.size() - 9))); }, Refuses("cut short"));
}

}  // namespace
}  // namespace polyrope::testing
