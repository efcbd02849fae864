// A video's bytes in memory, which may come from other people, and the limits on any video.

#include <gmock/gmock.h>

#include "modalities/video/clips.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

VideoClip from_memory(std::string bytes, const VideoOptions& options = {}) {
  return {std::make_shared<const std::string>(std::move(bytes)), kUnresized, options};
}

/// Overwrites the big-endian 32-bit field that is `offset` bytes after the start of a box's type.
void set_field(std::string& mp4, const char* type, int offset, std::uint32_t value) {
  const std::size_t at = mp4.rfind(type) + offset;
  for (int byte = 0; byte < 4; ++byte) mp4.at(at + byte) = static_cast<char>(value >> (24 - 8 * byte));
}

TEST(VideoInMemory, GivesTheFramesOfItsFile) {
  const std::string indexed_last = contents_of(clip_file("with_audio.mp4"));
  ASSERT_GT(indexed_last.rfind("moov"), indexed_last.find("mdat"));
  for (const char* name : {"with_audio.mp4", "b_frames.mp4", "fragmented.mp4", "av1.mp4", "vp9.webm",
                           "mpeg4.avi", "with_audio.ts", "open_gop.h264", "open_gop.hevc", "uneven.gif",
                           "../image/formats/refused-animated.png", "../image/formats/refused-uneven.webp"}) {
    SCOPED_TRACE(name);
    const VideoClip file(clip_file(name), kUnresized), held = from_memory(contents_of(clip_file(name)));
    EXPECT_EQ(held.step_seconds(), file.step_seconds());
    const std::vector<cv::Mat> expected = frames_of(file), frames = frames_of(held);
    ASSERT_EQ(frames.size(), expected.size());
    for (std::size_t at = 0; at < frames.size(); ++at) EXPECT_EQ(cv::norm(frames[at], expected[at]), 0);
  }
}

TEST(VideoInMemory, IsCalledTheVideo) {
  EXPECT_THAT([] { from_memory(""); }, Refuses("the video: this is not MP4"));
  EXPECT_THAT(from_memory(contents_of(clip_file("from_0.ts")).substr(0, 20'000) + std::string(2000, 0))
                  .damage()
                  .warning,
              ::testing::StartsWith("the video is damaged"));
}

TEST(VideoInMemory, NeverOpensAFileThatItNames) {
  const std::string other = clip_file("late_start.ts");
  for (const std::string& list :
       {"ffconcat version 1.0\nfile " + other + "\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nfile:" + other + "\n#EXT-X-ENDLIST\n"}) {
    EXPECT_THAT([&] { from_memory(list); }, Refuses("playlist is never followed"));
  }
}

TEST(VideoInMemory, IsRefusedIfItsTablesClaimMoreThanItHolds) {
  std::string bytes = contents_of(clip_file("b_frames.mp4"));
  set_field(bytes, "stsz", 8, 1);
  set_field(bytes, "stsz", 12, 80'000'000);
  EXPECT_THAT([&] { from_memory(bytes); }, Refuses("counts 80000000 samples"));
}

TEST(VideoLimits, BoundAFramesPixelsAndThoseOfAllThatAreDecoded) {
  for (const char* name :
       {"b_frames.mp4", "open_gop.h264", "late_start.ts", "../image/formats/refused-uneven.webp"}) {
    SCOPED_TRACE(name);
    const std::string bytes = contents_of(clip_file(name));
    const Index area = from_memory(bytes, {.max_pixels = 1 << 20}).size().area();
    EXPECT_FALSE(
        frames_of(from_memory(bytes, {.max_source_pixels = area, .max_decoded_pixels = 200 * area})).empty());
    EXPECT_THAT([&] { from_memory(bytes, {.max_source_pixels = area - 1}); },
                Refuses("the video: its frames are"));
    EXPECT_THAT([&] { frames_of(from_memory(bytes, {.max_decoded_pixels = 2 * area})); },
                Refuses("the frames to decode are past the limit"));
  }
}

TEST(VideoPolling, ComesBetweenPacketsAndItsExceptionIsKept) {
  struct Stop : Error {
    using Error::Error;
  };
  int polls = 0;
  const auto count = [&] { ++polls; };
  const auto stop = [] { throw Stop("stop"); };
  const VideoClip clip(clip_file("vp9.webm"), kUnresized, {.max_frames = 2}, count);
  EXPECT_GE(polls, 60);
  EXPECT_THROW(VideoClip(clip_file("vp9.webm"), kUnresized, {}, stop), Stop);
  for (const int threads : {1, 2}) {
    const WithThreads with(threads);
    polls = 0;
    clip.for_each_step([](auto) {}, count);
    EXPECT_GE(polls, 60);
    EXPECT_THROW(clip.for_each_step([](auto) {}, stop), Stop);
  }
}

}  // namespace
}  // namespace polyrope::testing
