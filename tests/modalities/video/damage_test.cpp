// Of a damaged file, the frames that decode are used, and the result says how much that is.

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "modalities/video/clips.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

Index readable_frames(const VideoClip& clip) { return clip.frames().back() + 1; }

class DamagedVideo : public ::testing::Test {
 protected:
  /// The clip up to a share of its bytes.
  VideoClip cut(const std::string& name, double share) {
    const std::string bytes = contents_of(clip_file(name));
    return densely(folder_.write(name, bytes.substr(0, bytes.size() * share)));
  }

  /// The clip with zeros between two shares of its bytes.
  VideoClip holed(const std::string& name, double from, double to) {
    std::string bytes = contents_of(clip_file(name));
    std::fill(bytes.begin() + bytes.size() * from, bytes.begin() + bytes.size() * to, '\0');
    return densely(folder_.write(name, bytes));
  }

  /// Each frame that it gives is the one that the whole clip shows at that time, and the warning gives the
  /// rest.
  static void expect_first_part(const VideoClip& clip) {
    const std::vector<Index> numbers = numbers_in(frames_of(clip));
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      EXPECT_THAT(clip.step_seconds()[at] * 10 - numbers[at], ::testing::DoubleNear(2, 2.001)) << at;
    }
    const VideoDamage damage = clip.damage();
    EXPECT_TRUE(damage.cut_short);
    EXPECT_THAT(numbers.back(), ::testing::AllOf(::testing::Gt(10), ::testing::Lt(50)));
    EXPECT_NEAR(clip.duration(), (numbers.back() + 1) / 10.0, 1e-9);
    EXPECT_NEAR(damage.used_seconds, readable_frames(clip) / 10.0, 1e-9);
    EXPECT_NEAR(damage.total_seconds, 6, 0.101);
    EXPECT_THAT(damage.warning,
                ::testing::ContainsRegex("cut short; [1-4].[0-9] s of its 6.[01] s were used"));
  }

  ScratchFolder folder_;
};

TEST_F(DamagedVideo, IsReadUpToWhereItIsCut) {
  for (const char* name : {"b_frames.mp4", "open_gop.mkv", "vp9.webm"}) {
    SCOPED_TRACE(name);
    expect_first_part(cut(name, 0.7));
  }
  const VideoDamage avi = cut("mpeg4.avi", 0.7).damage();
  EXPECT_LT(avi.used_seconds, 5);
  EXPECT_NEAR(avi.total_seconds, 6, 0.101);
}

TEST_F(DamagedVideo, KnowsThatItIsCutShortWhenTheCutIsInItsAudio) {
  const std::string bytes = contents_of(clip_file("fragmented.mp4"));
  const std::size_t last_fragment = bytes.rfind("moof") - 4;  // each ends with its audio
  const VideoClip clip = densely(folder_.write("cut.mp4", bytes.substr(0, last_fragment - 2)));
  EXPECT_THAT(clip.damage().warning, ::testing::HasSubstr("cut short"));
  EXPECT_EQ(densely(clip_file("fragmented.mp4")).damage().warning, "");
}

TEST_F(DamagedVideo, EndsWhereAnUnfinishedDownloadHasOnlyZeros) {
  expect_first_part(holed("b_frames.mp4", 0.7, 1));
}

TEST_F(DamagedVideo, KnowsThatZerosAtTheEndAreACutThoughNoHeaderStatesALength) {
  for (const char* name : {"with_audio.vob", "from_0.ts", "uneven.gif"}) {
    EXPECT_TRUE(holed(name, 0.5, 1).damage().cut_short) << name;
  }
  std::string bytes = contents_of(clip_file("fragmented.mp4"));
  std::fill(bytes.begin() + bytes.rfind("moof") - 4, bytes.end(), '\0');
  EXPECT_THAT(densely(folder_.write("zeros.mp4", bytes)).damage().warning,
              ::testing::HasSubstr("cut short; 4."));
}

TEST_F(DamagedVideo, IsWholeIfJunkFollowsAllThatItsHeaderStates) {
  for (const char* name : {"b_frames.mp4", "late_video.flv", "late_video.mkv", "open_gop.mkv"}) {
    for (const char junk : {'\0', 'x'}) {
      const std::string bytes = contents_of(clip_file(name)) + std::string(3000, junk);
      EXPECT_EQ(densely(folder_.write(name, bytes)).damage().warning, "");
    }
  }
}

TEST_F(DamagedVideo, TellsALongHoleFromAJoin) {
  const VideoClip clip = holed("one_a_second.ts", 0.3, 0.7);
  EXPECT_NEAR(clip.duration(), 60, 1e-6);
  EXPECT_NEAR(clip.damage().used_seconds, 36, 3);
}

TEST_F(DamagedVideo, ReportsAHoleInAProgramStreamAndInAGif) {
  EXPECT_EQ(densely(clip_file("with_audio.vob")).damage().warning, "");
  const VideoDamage damage = holed("with_audio.vob", 0.4, 0.6).damage();
  EXPECT_NEAR(damage.total_seconds, 6, 0.101);
  EXPECT_LT(damage.used_seconds, 5.5);
  EXPECT_TRUE(holed("uneven.gif", 0.4, 0.6).damage().cut_short);
}

TEST_F(DamagedVideo, LosesOnlyTheFragmentWhoseTablesAreDamaged) {
  const std::string whole = contents_of(clip_file("fragmented.mp4"));
  const std::size_t second = whole.find("moof", whole.find("moof") + 1), last = whole.rfind("moof");
  for (const char junk : {'\0', '\xFF'}) {  // letters could rename a table to a valid box of an unknown type
    for (std::size_t at = second + 4; at + 32 < whole.find("mdat", second); at += 29) {
      const VideoClip clip =
          densely(folder_.write("holed.mp4", std::string(whole).replace(at, 32, 32, junk)));
      EXPECT_NEAR(clip.damage().total_seconds - clip.damage().used_seconds, 2, 1e-9) << at - second;
    }
    const std::string bytes = std::string(whole).replace(whole.find("trun", last) + 20, 32, 32, junk);
    EXPECT_TRUE(densely(folder_.write("holed.mp4", bytes)).damage().cut_short);
  }
}

TEST_F(DamagedVideo, CarriesOnPastAHoleAtTheRightTimes) {
  for (const auto& [name, from] : {std::pair{"b_frames.mp4", 0.67},
                                   {"open_gop.mkv", 0.55},
                                   {"late_start.ts", 0.4},
                                   {"mpeg4.avi", 0.7}}) {
    SCOPED_TRACE(name);
    const VideoClip clip = holed(name, from, from + 0.07);
    const std::vector<Index> numbers = numbers_in(frames_of(clip));
    EXPECT_EQ(numbers.front(), 0);
    EXPECT_EQ(numbers.back(), 59);
    EXPECT_NEAR(clip.duration(), 6, 1e-9);
    EXPECT_LT(readable_frames(clip), 60);
    EXPECT_FALSE(clip.damage().cut_short);
    EXPECT_NEAR(clip.damage().used_seconds, readable_frames(clip) / 10.0, 1e-9);
    EXPECT_THAT(clip.damage().warning, ::testing::HasSubstr(std::string(name) + ": the video is damaged; "));
  }
}

TEST_F(DamagedVideo, CarriesOnAtTheNextFragmentIfOneHasLostItsHeader) {
  for (const char junk : {'\0', 'x', '\xFF'}) {
    std::string bytes = contents_of(clip_file("fragmented.mp4"));
    const std::size_t second_fragment = bytes.find("moof", bytes.find("moof") + 1) - 4;
    bytes.replace(second_fragment, 100, 100, junk);
    const VideoClip clip = densely(folder_.write("holed.mp4", bytes));
    const std::vector<Index> numbers = numbers_in(frames_of(clip));
    std::set<Index> expected;
    for (const Index number : counting(0, 20)) expected.insert({number, number + 40});
    EXPECT_EQ(std::set(numbers.begin(), numbers.end()), expected);
    EXPECT_NEAR(clip.duration(), densely(clip_file("fragmented.mp4")).duration(), 1e-9);
    EXPECT_NEAR(clip.damage().total_seconds - clip.damage().used_seconds, 2, 1e-9);
  }
}

TEST_F(DamagedVideo, StartsAtTheFirstFrameThatDecodes) {
  const std::string bytes = contents_of(clip_file("late_start.ts"));
  const VideoClip clip = densely(folder_.write("late.ts", bytes.substr(188 * 20)));
  EXPECT_EQ(numbers_in(frames_of(clip)), counting(20, 60));
  EXPECT_THAT(clip.damage().warning, ::testing::HasSubstr("4.0 s of its"));
}

TEST_F(DamagedVideo, ReportsWhatOnlyDecodingFindsAndConcealsItAlikeOnAnyThreads) {
  // Inside the second key frame, past its headers.
  std::string bytes = contents_of(clip_file("open_gop.h264"));
  const std::size_t parameter_sets = bytes.find({"\0\0\1\x67", 4}, bytes.size() / 4);
  bytes.replace(parameter_sets + 60, 30, 30, '\xFF');
  const VideoClip clip = densely(folder_.write("clip.h264", bytes));
  EXPECT_EQ(clip.damage().warning, "");

  std::vector<cv::Mat> on_one;
  for (const int count : {1, 2}) {
    const WithThreads threads(count);
    std::size_t at = 0;
    const VideoDamage damage = clip.for_each_step([&](std::span<const cv::Mat> step) {
      if (count == 1) on_one.push_back(step[0]);
      EXPECT_EQ(cv::norm(step[0], on_one.at(at++)), 0);
    });
    EXPECT_THAT(damage.warning,
                ::testing::ContainsRegex("6.0+ s were used, with errors in 2. of the 60 frames"));
  }
}

TEST_F(DamagedVideo, IsRefusedIfNoFrameDecodes) {
  EXPECT_THAT([&] { cut("b_frames.mp4", 0.3); },
              Refuses("b_frames.mp4: this is not a video that can be decoded"));
  EXPECT_THAT([&] { cut("edit_list.mp4", 0.5); }, Refuses("cut off before its index was written"));
}

TEST_F(DamagedVideo, GivesAllItsChosenFramesOrARefusalAndPrintsNothing) {
  std::mt19937 random(1);
  int read = 0;
  ::testing::internal::CaptureStderr();
  for (const char* name : {"b_frames.mp4", "open_gop.mkv", "late_start.ts", "open_gop.hevc", "mpeg4.avi"}) {
    for (int attempt = 0; attempt < 10; ++attempt) {
      std::string bytes = contents_of(clip_file(name));
      for (int flip = 0; flip < 10; ++flip) bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        const VideoClip clip = densely(folder_.write(name, bytes), 8);
        EXPECT_EQ(frames_of(clip).size(), clip.frames().size());
        ++read;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr(name));
      }
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(read, 25);
}

}  // namespace
}  // namespace polyrope::testing
