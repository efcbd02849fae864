#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "conventions/digest.h"
#include "polyrope/sequence.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

TEST(OwnJson, RoundTripsEveryPreset) {
  for (const std::string& name : Convention::presets()) {
    const Convention convention = Convention::load(name);
    EXPECT_EQ(convention.name, name);
    EXPECT_EQ(Convention::from_json(convention.to_json()), convention) << name;
  }
}

TEST(OwnJson, RoundTripsWhatNoPresetUses) {
  const Convention convention{
      .name = "a \"name\" in 中文",
      .rotary = {.head_dim = 4, .base = 1000.0 / 3, .order = Order::kListed, .pair_axes = {"x", "y"}},
      .scaling = {.type = Scaling::kTiered, .axis = "y", .max_base = 5e5, .max_factor = 16},
      .trained_length = 77,
      .placement = {.image = {.rule = Rule::kCircle, .radius = 3, .blend = 0.1},
                    .chunk_seconds = 4,
                    .page_extent = 9},
      .pictures = {.split_into_tiles = false},
      .layer_groups = {{.layers = {2},
                        .rotary = {.head_dim = 4},
                        .scaling = {},
                        .score_gain = 3,
                        .has_attention = false}},
      .score_gain = 2,
      .score_cap = 30,
      .unsupported_scores = "sinks"};
  EXPECT_EQ(Convention::from_json(convention.to_json()), convention);
}

TEST(OwnJson, StatesTheDefaultsThatDecideAnAngle) {
  const auto saved =
      nlohmann::json::parse(Convention{.scaling = {.type = Scaling::kYarn}, .trained_length = 64}.to_json());
  EXPECT_EQ(saved["rotary"],
            nlohmann::json::parse(R"({"head_dim": 128, "base": 10000, "axes": [], "sections": [],
      "order": "blocked", "ladder": "shared", "pairing": "half", "width": null, "first_channel": 0, "pair_axes": [],
      "top_frequency": 1, "frequencies": [], "query_gain": {"beta": 0, "period": 1, "offset": 0}})"));
  EXPECT_EQ(saved["scaling"], nlohmann::json::parse(R"({"type": "yarn", "factor": 1, "axis": "", "gain": null,
      "beta_fast": 32, "beta_slow": 1, "truncate": true, "mscale": 0, "mscale_all_dim": 0})"));
  EXPECT_EQ(saved["placement"]["video"], nlohmann::json::parse(R"({"rule": "grid", "time": "steps", "rate": 1,
      "whole_times": false, "resume": "past_largest"})"));
  EXPECT_EQ(saved["placement"]["text_stride"], 1);
}

TEST(OwnJson, OfTheFirstReleaseKeepsItsMeaningAndItsFingerprint) {
  // The first release wrote these documents, which leave out every default, and their digests. The file must
  // never be made again.
  const auto cases = nlohmann::json::parse(contents_of(POLYROPE_TEST_DATA "/conventions/format-1.json"));
  ASSERT_GE(cases.size(), 40);
  for (const nlohmann::json& stored : cases) {
    const Convention convention = Convention::from_json(stored["convention"].dump());
    SCOPED_TRACE(convention.name);
    EXPECT_EQ(convention.fingerprint(), stored["fingerprint"].get<std::uint64_t>());
    const std::vector<double> digest = digest_of(convention), expected = stored["digest"];
    ASSERT_EQ(digest.size(), expected.size());
    for (std::size_t i = 0; i < digest.size(); ++i)
      EXPECT_NEAR(digest[i], expected[i], 1e-11 * std::abs(expected[i])) << i;
    // A cache file holds such a document, and must still match the preset that filled it.
    if (!convention.placement.image.is_tower() && convention.trained_length != 512) {
      EXPECT_EQ(Convention::load(convention.name).fingerprint(), convention.fingerprint());
    }
  }
}

TEST(OwnJson, RefusesWhatItDoesNotUnderstand) {
  const std::pair<std::string, const char*> cases[] = {
      {R"(2)", "polyrope_convention is 2"},
      {R"(1, "rotary": {"bsae": 5})", "rotary.bsae is not supported"},
      {R"(1, "rotary": {"order": "random"})", "one of blocked, interleaved"},
      {R"(1, "rotary": {"sections": [{"axis": "t", "pairs": 1.5}]})", "rotary.sections[0].pairs is 1.5"},
      {R"(1, "placement": {"video": {"rate": 0}})", "placement.video.rate"},
      {R"(1, "placement": {"image": {"radius": 2}})", "placement.image.radius is not an option"},
      {R"(1, "placement": {"sound": "chunks"})", "placement.sound"},
      {R"(1, "pictures": {"std": [1, 1]})", "three numbers"},
      {R"(1, "pictures": {"image_pixels": {"max": 5}})", "image_pixels"},
      {R"(1, "layer_groups": [{"layers": [1]}, {"layers": [1]}])", "twice"},
      {R"(1, "layer_groups": [{"layers": [1], "rotary": {"axes": ["x"]}}])", "the convention's: t"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { Convention::from_json(R"({"polyrope_convention": )" + each.first + "}"); },
                Refuses(each.second));
  }
  EXPECT_THAT([] { Convention::from_json(R"({"rotary": {}})"); }, Refuses("polyrope_convention"));
  EXPECT_THAT([] { Convention::from_json("[]"); }, Refuses("must be an object"));
}

TEST(OwnJson, InTheManualDoesWhatTheManualSays) {
  const std::string page = contents_of(POLYROPE_TEST_DATA "/../../docs/own-convention.md");
  const std::string fence = "```json\n";
  const std::size_t start = page.find(fence) + fence.size();
  const ScratchFolder folder;
  Sequence prompt(
      Convention::load(folder.write("mine.json", page.substr(start, page.find("```", start) - start))));
  for (const Segment& segment : {text(1), video({1, 2, 2}, 0.5), text(1)}) prompt.add(segment);
  const Coordinates expected{{0, 0, 0}, {1, 1, 1}, {1, 1, 2}, {3.5, 1, 1}, {3.5, 1, 2}, {4.5, 4.5, 4.5}};
  EXPECT_EQ(prompt.coordinates(), expected);
  const RotaryTable table = prompt.convention().table();
  EXPECT_DOUBLE_EQ(table.frequencies(0, 24), std::pow(1e5, -24.0 / 32) / 4);
  EXPECT_DOUBLE_EQ(table.frequencies(2, 1), std::pow(1e5, -1.0 / 32));
}

TEST(Fingerprints, CoverCoordinatesAndAnglesButNotNamesOrImages) {
  const Convention original = Convention::load("qwen2.5-vl");
  const auto changed_by = [&](void (*change)(Convention&)) {
    Convention convention = original;
    change(convention);
    return convention.fingerprint() != original.fingerprint();
  };
  EXPECT_FALSE(changed_by([](Convention& each) { each.name = "other"; }));
  EXPECT_FALSE(changed_by([](Convention& each) { each.pictures.image_pixels.max = 5000; }));
  EXPECT_FALSE(changed_by([](Convention& each) { each.trained_length = 5000; }));
  EXPECT_FALSE(changed_by([](Convention& each) { each.rotary.axes.clear(); }));
  EXPECT_FALSE(changed_by([](Convention& each) {
    each.score_gain = each.score_cap = 2;
    each.unsupported_scores = "sinks";
  }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.rotary.base += 1e-9; }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.set_sections({24, 20, 20}); }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.scaling = Scaling::parse("linear:2"); }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.placement.video.rate = 25; }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.layer_groups = {{.layers = {1}}}; }));
  EXPECT_NE(Convention{.trained_length = 10}.fingerprint(), Convention{.trained_length = 20}.fingerprint());
}

}  // namespace
}  // namespace polyrope::testing
