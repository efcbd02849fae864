#include <gmock/gmock.h>

#include <cmath>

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
      .layer_groups = {{.layers = {2}, .rotary = {.head_dim = 4}, .scaling = {}}}};
  EXPECT_EQ(Convention::from_json(convention.to_json()), convention);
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

TEST(Fingerprints, CoverCoordinatesAndAnglesButNotNamesOrPictures) {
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
  EXPECT_TRUE(changed_by([](Convention& each) { each.rotary.base += 1e-9; }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.set_sections({24, 20, 20}); }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.scaling = Scaling::parse("linear:2"); }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.placement.video.rate = 25; }));
  EXPECT_TRUE(changed_by([](Convention& each) { each.layer_groups = {{.layers = {1}}}; }));
  EXPECT_NE(Convention{.trained_length = 10}.fingerprint(), Convention{.trained_length = 20}.fingerprint());
}

}  // namespace
}  // namespace polyrope::testing
