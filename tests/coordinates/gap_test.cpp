// Gap::kClose against really placing the shortened prompt.
#include <numeric>
#include <random>

#include "coordinates/prompts.h"

namespace polyrope::testing {
namespace {

void expect_placed_as(const Sequence& edited, const std::vector<Segment>& shortened) {
  const Sequence expected = sequence_of(edited.convention(), shortened);
  ASSERT_EQ(edited.tokens(), expected.tokens());
  EXPECT_LT((edited.coordinates() - expected.coordinates()).norm(), 1e-9);
  EXPECT_NEAR(edited.cursor(), expected.cursor(), 1e-9);
}

std::vector<Index> all_but(Span dropped, Index tokens) {
  std::vector<Index> kept(tokens);
  std::iota(kept.begin(), kept.end(), 0);
  kept.erase(kept.begin() + dropped.begin, kept.begin() + dropped.end);
  return kept;
}

TEST(Gaps, CloseAsIfTheSegmentsWereNeverAddedUnderEveryPreset) {
  std::mt19937 random(2);
  const auto size = [&] { return static_cast<Index>(1 + random() % 4); };
  for (const std::string& preset : Convention::presets()) {
    SCOPED_TRACE(preset);
    const Convention convention = Convention::load(preset);
    const Index audio_tokens = convention.placement.sound == Sound::kRefused ? 0 : 60;
    for (int trial = 0; trial < 6; ++trial) {
      const Index steps = preset == "circle-rope" ? 1 : size();
      std::vector<Segment> segments{text(size()), image({size(), size()}), keep(image({3, 2}), {1, 4}),
                                    video({size(), size(), steps}, 0.7, audio_tokens), text(size())};
      if (preset == "layout") segments.push_back(boxes({{0.1, 0.2, 0.6, 0.4, 2}}));
      std::shuffle(segments.begin(), segments.end(), random);
      Sequence edited = sequence_of(convention, segments);
      while (segments.size() > 2) {
        const auto first = segments.begin() + static_cast<Index>(random() % (segments.size() - 1));
        const auto last = first + 1 + size() / 4;
        const auto tokens_before = [&](auto segment) {
          Sequence head = edited;
          head.truncate(0);
          std::for_each(segments.begin(), segment, [&](const Segment& each) { head.add(each); });
          return head.tokens();
        };
        edited.remove({tokens_before(first), tokens_before(last)}, Gap::kClose);
        segments.erase(first, last);
        expect_placed_as(edited, segments);
      }
    }
  }
}

TEST(Gaps, ThroughAnImageLeaveItsOtherTokensAsKeepDoes) {
  for (const char* preset :
       {"qwen3-vl", "mrope-interleave", "videorope", "vrope", "circle-rope", "v2pe", "rope-tv"}) {
    SCOPED_TRACE(preset);
    for (const Span cut : {Span{0, 4}, Span{2, 9}, Span{5, 12}}) {
      const Index text_kept = cut.begin == 0 ? 2 : 5;
      Sequence edited = sequence_of(preset, {text(5), image({3, 4}), image({2, 1}), text(2)});
      edited.remove({text_kept + cut.begin, 5 + cut.end}, Gap::kClose);
      expect_placed_as(edited,
                       {text(text_kept), keep(image({3, 4}), all_but(cut, 12)), image({2, 1}), text(2)});
    }
  }
  Sequence flat = sequence_of("llama", {text(5), image({3, 4}), text(2)});
  flat.remove({3, 9}, Gap::kClose);
  expect_placed_as(flat, {text(13)});
}

TEST(Gaps, ThroughAVideoLeaveAShorterOne) {
  for (const char* preset :
       {"qwen2-vl", "qwen2.5-vl", "qwen3-vl", "mhrope", "videorope", "vrope", "v2pe", "rope-tv"}) {
    SCOPED_TRACE(preset);
    for (const Index first : {0, 2, 4}) {
      Sequence edited = sequence_of(preset, {text(2), video({2, 3, 7}, 0.7), text(2)});
      edited.remove({2 + 6 * first, 2 + 6 * (first + 3)}, Gap::kClose);
      expect_placed_as(edited, {text(2), video({2, 3, 4}, 0.7), text(2)});
    }
    Sequence edited = sequence_of(preset, {text(4), video({2, 3, 7}, 0.7), text(2)});
    edited.remove({2, 4 + 14}, Gap::kClose);
    expect_placed_as(edited, {text(2), keep(video({2, 3, 5}, 0.7), all_but({0, 2}, 30)), text(2)});
  }
  Sequence timed = sequence_of("qwen2.5-vl", {text(1), video_at({1, 2, 4}, {0, 3, 4, 9}), text(1)});
  timed.remove({1, 3}, Gap::kClose);
  expect_placed_as(timed, {text(1), video_at({1, 2, 3}, {3, 4, 9}), text(1)});
}

TEST(Gaps, KeepBoxesOnTheirScreenshot) {
  const std::vector<TextBox> words{{0.1, 0.6, 0.9, 0.8, 3}};
  const auto prompt = [&](Index before, Index between) {
    return std::vector{text(before), image({3, 4}), text(between), boxes(words, {{3, 4}, 1.0 * before}),
                       text(1)};
  };
  for (const char* preset : {"qwen3-vl", "mrope-interleave"}) {
    Sequence edited = sequence_of(preset, prompt(5, 4));
    edited.remove({1, 4}, Gap::kClose);
    expect_placed_as(edited, prompt(2, 4));
    edited.remove({14, 17}, Gap::kClose);
    expect_placed_as(edited, prompt(2, 1));
    EXPECT_THAT([&] { edited.remove({2, 14}, Gap::kClose); }, Refuses("anchored"));
    expect_placed_as(edited, prompt(2, 1));
  }
}

TEST(Gaps, BeforeTheCallersOwnCoordinatesCloseOnlyWhereAllAxesMoveAlike) {
  const auto by_hand = [](const char* preset) {
    Sequence sequence(Convention::load(preset));
    sequence.append(sequence_of(preset, {text(5), image({2, 3})}).coordinates());
    return sequence;
  };
  Sequence plain = by_hand("qwen3-vl");
  plain.remove({1, 4}, Gap::kClose);
  expect_placed_as(plain, {text(2), image({2, 3})});
  for (const char* preset : {"mrope-interleave", "v2pe", "rope-tv"}) {
    EXPECT_THAT([&] { by_hand(preset).remove({1, 4}, Gap::kClose); }, Refuses("as segments"));
  }
}

}  // namespace
}  // namespace polyrope::testing
