// Compares with what other code does: make_released.py and make_research.py write the data.

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "polyrope/sequence.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

using Json = nlohmann::json;

Convention convention_of(const Json& reference) {
  if (reference.contains("preset")) return Convention::load(reference["preset"].get<std::string>());
  const ScratchFolder folder;
  return Convention::load(folder.write("config.json", reference["config"].dump()),
                          {.tower = reference.value("vision", false) ? Tower::kVision : Tower::kLanguage});
}

void expect_table(const Convention& convention, const Json& reference) {
  TableOptions options{.length = reference.value("length", 0.0)};
  if (!reference.value("layer", Json()).is_null()) options.layer = reference["layer"].get<int>();
  const RotaryTable table = convention.table(options);
  EXPECT_EQ(table.head_dim, reference["head_dim"].get<int>());
  EXPECT_NEAR(table.gain, reference["gain"].get<double>(), 1e-6);
  EXPECT_NEAR(table.scores.gain, reference.value("score_gain", 1.0), 1e-12);
  EXPECT_EQ(table.scores.cap, reference.value("score_cap", 0.0));
  EXPECT_EQ(!table.scores.unsupported.empty(),
            reference.value("sinks", false) || reference.value("indexer", false))
      << table.scores.unsupported;
  EXPECT_EQ((table.frequencies.array().abs() > 1e-12).count(),
            reference.value("rotated_pairs", std::ssize(reference["rotations"])));
  EXPECT_EQ(convention.trained_length, reference.value("trained_length", convention.trained_length));
  for (const Json& rotation :
       reference["rotations"]) {  // head, first channel, second channel, axis, frequency
    const auto pair =
        std::find(table.pairs.begin(), table.pairs.end(), ChannelPair{rotation[1], rotation[2]});
    ASSERT_NE(pair, table.pairs.end()) << rotation;
    const Index column = rotation[0].get<Index>() * std::ssize(table.pairs) + (pair - table.pairs.begin());
    ASSERT_LT(column, table.frequencies.cols());
    // The references work in f32.
    EXPECT_NEAR(table.frequencies(rotation[3].get<Index>(), column) / rotation[4].get<double>(), 1, 5e-6)
        << rotation;
  }
}

void expect_query_gains(const QueryGain& gain, const Json& positions, const Json& gains) {
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const double periods = std::floor((positions[i].get<double>() + gain.offset) / gain.period);
    EXPECT_NEAR(1 + gain.beta * std::log1p(periods), gains[i].get<double>(), 1e-6);
  }
}

void expect_positions(const Convention& convention, const Json& reference) {
  Sequence sequence(convention);
  for (const Json& segment : reference["segments"]) {
    if (segment[0] == "text") sequence.add(text(segment[1]));
    if (segment[0] == "image") sequence.add(image({segment[1], segment[2]}));
    if (segment[0] == "video")
      sequence.add(video({segment[2], segment[3], segment[1]}, segment[4], segment[5]));
  }
  ASSERT_EQ(sequence.coordinates().cols(), std::ssize(reference["positions"]));
  for (Index axis = 0; axis < sequence.coordinates().cols(); ++axis) {
    const auto column = sequence.coordinates().col(axis);
    EXPECT_THAT(std::vector(column.begin(), column.end()),
                ::testing::Pointwise(::testing::DoubleNear(1e-5),
                                     reference["positions"][axis].get<std::vector<double>>()));
  }
}

void expect_agreement_with(const std::string& file) {
  const Json cases = Json::parse(contents_of(POLYROPE_TEST_DATA "/conventions/" + file))["cases"];
  ASSERT_FALSE(cases.empty());
  for (const Json& reference : cases) {
    SCOPED_TRACE(reference["name"].get<std::string>());
    const Convention convention = convention_of(reference);
    if (reference.contains("rotations")) expect_table(convention, reference);
    if (reference.contains("positions")) expect_positions(convention, reference);
    if (reference.contains("query_gains")) {
      expect_query_gains(convention.table().query_gain, reference["query_gains"][0],
                         reference["query_gains"][1]);
    }
    EXPECT_EQ(Convention::from_json(convention.to_json()), convention);
  }
}

TEST(ReleasedFamilies, AgreeWithTransformers) { expect_agreement_with("released.json"); }

TEST(ResearchDesigns, AgreeWithTheirAuthorsCode) { expect_agreement_with("research.json"); }

}  // namespace
}  // namespace polyrope::testing
