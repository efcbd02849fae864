// A file gives what a player shows: the right frames, at the right times, upright and in the right colours.

#include <gmock/gmock.h>

#include "modalities/video/clips.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

class EveryFormat : public ::testing::TestWithParam<const char*> {};

TEST_P(EveryFormat, GivesEachFrameInOrderAtItsTime) {
  const VideoClip clip = densely(clip_file(GetParam()));
  EXPECT_EQ(numbers_in(frames_of(clip)), counting(0, 60));
  EXPECT_EQ(clip.size(), cv::Size(64, 32));
  EXPECT_DOUBLE_EQ(clip.duration(), 6);
  EXPECT_DOUBLE_EQ(clip.step_seconds().at(37), 3.7);
  EXPECT_EQ(clip.for_each_step([](auto) {}).warning, "");
}

TEST_P(EveryFormat, SkipsPacketsWithoutChangingAPixel) {
  const std::vector<cv::Mat> all = frames_of(densely(clip_file(GetParam())));
  for (const Index count : {2, 3, 4, 5, 7, 10, 16}) {
    const WithThreads threads(1 + count % 2);
    const VideoClip clip = densely(clip_file(GetParam()), count);
    std::size_t at = 0;
    const VideoDamage damage = clip.for_each_step([&](std::span<const cv::Mat> step) {
      const Index frame = clip.frames().at(at++);
      EXPECT_EQ(cv::norm(step[0], all.at(frame)), 0) << "frame " << frame << " among " << count;
    });
    EXPECT_EQ(at, count);
    EXPECT_EQ(damage.warning, "");
  }
}

INSTANTIATE_TEST_SUITE_P(VideoFile, EveryFormat,
                         ::testing::Values("b_frames.mp4", "open_gop.mkv", "open_gop.h264", "copied_raw.mp4",
                                           "intra_refresh.mp4", "late_start.ts", "open_gop_hevc.mp4",
                                           "open_gop.hevc", "mpeg4.avi", "mpeg2.mpg", "vp8.webm", "vp9.webm",
                                           "av1.mp4", "cover_art.mp4", "size_change.h264"));

TEST(VideoFile, LeavesOutWhatAnEditListCuts) {
  const VideoClip clip = densely(clip_file("edit_list.mp4"));
  EXPECT_EQ(numbers_in(frames_of(clip)), counting(13, 60));
  EXPECT_DOUBLE_EQ(clip.duration(), 4.7);
  EXPECT_EQ(clip.damage().warning, "");
}

TEST(VideoFile, TakesAConstantRateFromTheHeaderNotFromRoundedTimestamps) {
  EXPECT_DOUBLE_EQ(densely(clip_file("ntsc.mkv")).step_seconds().at(59), 59 * 1001 / 30000.0);
}

TEST(VideoFile, ShowsAFrameUntilTheNextOneComesWithOrWithoutAudio) {
  for (const char* name : {"variable_rate.mp4", "with_audio.mp4"}) {
    const VideoClip clip = densely(clip_file(name), 30);  // one a second
    std::vector<Index> expected{0, 10, 20};
    expected.resize(15, 29);
    expected.resize(29, 30);
    expected.push_back(31);
    EXPECT_EQ(numbers_in(frames_of(clip)), expected) << name;
    for (int second = 4; second < 30; ++second) EXPECT_NEAR(clip.step_seconds().at(second), second, 1e-9);
    EXPECT_NEAR(clip.duration(), 29.1, 1e-9);
    EXPECT_EQ(clip.damage().warning, "");
  }
}

TEST(VideoFile, CarriesOnWhereTimestampsStartAgain) {
  const ScratchFolder folder;
  std::vector<Index> twice = counting(0, 120);
  for (Index& number : twice) number %= 60;
  // After a start at 64 s, FFmpeg takes the first 4 s of the clock for a wrap.
  for (const auto& [first, second] : {std::pair{"late_start.ts", "late_start.ts"},
                                      {"vp9.webm", "vp9.webm"},
                                      {"from_0.ts", "from_64.ts"},
                                      {"from_0.ts", "from_1000.ts"},
                                      {"from_64.ts", "from_0.ts"},
                                      {"from_1000.ts", "from_0.ts"},
                                      {"from_1000.ts", "late_start.ts"}}) {
    SCOPED_TRACE(std::string(first) + " and " + second);
    const VideoClip clip =
        densely(folder.write("joined", contents_of(clip_file(first)) + contents_of(clip_file(second))));
    EXPECT_EQ(numbers_in(frames_of(clip)), twice);
    EXPECT_DOUBLE_EQ(clip.duration(), 12);
    EXPECT_EQ(clip.damage().warning, "");
  }
}

TEST(VideoFile, KeepsALongPauseInATransportStreamWhoseAudioRunsOn) {
  const VideoClip clip = densely(clip_file("with_audio.ts"));
  EXPECT_NEAR(clip.duration(), 29.1, 1e-6);
  EXPECT_EQ(clip.damage().warning, "");
}

TEST(VideoFile, EndsWithItsLastFrameThoughTheAudioRunsOn) {
  for (const char* name : {"late_video.mkv", "late_video.flv", "late_video.wmv"}) {
    const VideoClip clip = densely(clip_file(name));
    EXPECT_EQ(clip.frames().back(), 59) << name;
    EXPECT_NEAR(clip.duration(), 6, 0.1) << name;  // WMV does not say how long its last frame stays
    EXPECT_EQ(clip.damage().warning, "");
  }
}

/// The colours of a frame's quarters, row by row: red, green, blue and white, as initials.
std::string quarters_of(const cv::Mat& frame) {
  const std::pair<char, cv::Vec3d> colours[] = {
      {'R', {40, 30, 200}}, {'G', {60, 180, 30}}, {'B', {210, 60, 40}}, {'W', {235, 235, 235}}};
  std::string initials;
  for (int quarter = 0; quarter < 4; ++quarter) {
    const cv::Vec3d pixel =
        frame.at<cv::Vec3b>(frame.rows * (1 + quarter / 2 * 2) / 4, frame.cols * (1 + quarter % 2 * 2) / 4);
    for (const auto& [initial, bgr] : colours) {
      if (cv::norm(pixel - bgr, cv::NORM_INF) <= 3) initials += initial;
    }
  }
  return initials;
}

TEST(VideoFile, FollowsTheColourMatrixAndRange) {
  for (const char* name : {"untagged.mp4", "bt709.mp4", "bt709_full.mp4", "bt2020_full_10_bits.mp4"}) {
    EXPECT_EQ(quarters_of(frames_of(densely(clip_file(name))).at(0)), "RGBW") << name;
  }
}

TEST(VideoFile, FollowsTheDisplayMatrix) {
  const ScratchFolder folder;
  const std::pair<cv::Vec4i, const char*> cases[] = {
      {{1, 0, 0, 1}, "RGBW"},  {{0, 1, -1, 0}, "BRWG"}, {{-1, 0, 0, -1}, "WBGR"}, {{0, -1, 1, 0}, "GWRB"},
      {{-1, 0, 0, 1}, "GRWB"}, {{1, 0, 0, -1}, "BWRG"}, {{0, 1, 1, 0}, "RBGW"},   {{0, -1, -1, 0}, "WGBR"}};
  for (const auto& [abcd, quarters] : cases) {
    // The track header holds the matrix as a, b, u, c, d, v, x, y, w, in big-endian 16.16 fixed point.
    std::string bytes = contents_of(clip_file("bt709.mp4"));
    for (int entry = 0; entry < 4; ++entry) {
      const std::size_t at = bytes.find("tkhd") + 44 + 4 * (entry + entry / 2);
      bytes[at] = static_cast<char>(abcd[entry] >> 8);
      bytes[at + 1] = static_cast<char>(abcd[entry]);
    }
    const VideoClip clip = densely(folder.write("rotated.mp4", bytes));
    EXPECT_EQ(clip.size(), abcd[0] == 0 ? cv::Size(32, 64) : cv::Size(64, 32));
    EXPECT_EQ(quarters_of(frames_of(clip).at(0)), quarters);
  }
}

TEST(VideoFile, IsToldByItsContentsNotByItsName) {
  const ScratchFolder folder;
  const std::string bytes = contents_of(clip_file("open_gop.mkv"));
  for (const char* name : {"clip.MP4", "clip", "clip%03d.png", "concat:a|b", "clip.m3u8"}) {
    EXPECT_EQ(densely(folder.write(name, bytes)).frames().size(), 60) << name;
  }
  EXPECT_THAT([&] { densely(folder.write("notes.txt", std::string(5000, 'a'))); }, Refuses("not a video"));
  EXPECT_THAT([&] { densely(clip_file("song.m4a")); }, Refuses("song.m4a: this file has no video stream"));
}

TEST(VideoFile, NeverOpensAFileThatAListNames) {
  const ScratchFolder folder;
  const std::string other = folder.write("other.ts", contents_of(clip_file("late_start.ts")));
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());  // where a relative name would be looked for
  const std::string hls =
      "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nfile:" + other + "\n#EXT-X-ENDLIST\n";
  for (const std::string& list : {std::string("ffconcat version 1.0\nfile other.ts\n"), hls}) {
    for (const char* name : {"list.mp4", "list.m3u8"}) {
      EXPECT_THAT([&] { densely(folder.write(name, list)); }, Refuses("playlist"));
    }
  }
  std::filesystem::current_path(before);
}

}  // namespace
}  // namespace polyrope::testing
