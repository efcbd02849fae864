// The commands that read one safetensors file and write another: rotate and attend.

#include <cmath>
#include <complex>
#include <cstdint>

#include "polyrope/attention.h"
#include "polyrope/convention.h"
#include "polyrope/safetensors.h"
#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

/// Heads of 6 channels, whose three pairs follow t, h and w at 1, 0.1 and 0.01 radians per unit.
class TensorCommand : public ::testing::Test {
 protected:
  static constexpr Index kTokens = 7;

  template <class Number>
  static StoredTensor tensor(const char* dtype, std::vector<Index> shape, const std::vector<Number>& values) {
    return {dtype, std::move(shape), std::as_bytes(std::span(values))};
  }

  /// Writes the input file, and gives the command's words.
  Words command(const Words& start) const {
    write_safetensors(folder / "in", inputs);
    return start +
           Words{"--model", folder.write("own.json", convention.to_json()), folder / "in", folder / "out"};
  }

  TokenMatrix<> output(const std::string& name) const {
    const Safetensors file(folder / "out");
    const ConstView view = file.view(name);
    TokenMatrix<> values(view.tokens(), view.heads() * view.channels());
    copy(view, {values, view.heads()});
    return values;
  }

  Eigen::RowVectorXd rotated(const TokenMatrix<>& x, Index token, Index head) const {
    Eigen::RowVectorXd y(6);
    for (int pair = 0; pair < 3; ++pair) {
      const std::complex<double> before(x(token, head * 6 + pair), x(token, head * 6 + pair + 3));
      const auto after = before * std::polar(1.0, positions[token * 3 + pair] * std::pow(0.1, pair));
      y[pair] = after.real();
      y[pair + 3] = after.imag();
    }
    return y;
  }

  /// The error of `out` for the queries from `first` on, within the segments [0, border) and [border,
  /// kTokens).
  double attention_error(bool causal, Index first, Index border) const {
    TokenMatrix<double> expected = TokenMatrix<double>::Zero(kTokens - first, 8);
    for (Index query = first; query < kTokens; ++query) {
      for (Index head = 0; head < 2; ++head) {
        auto row = expected.row(query - first).segment(head * 4, 4);
        double total = 0;
        for (Index key = 0; key < (causal ? query + 1 : kTokens); ++key) {
          if ((key < border) != (query < border)) continue;
          const double weight = std::exp(rotated(q, query, head).dot(rotated(k, key, 0)) / std::sqrt(6));
          row += weight * v.row(key).cast<double>();
          total += weight;
        }
        row /= total;
      }
    }
    return (output("out").cast<double>() - expected).norm() / expected.norm();
  }

  void expect_no_output(const Words& start, const std::string& cause) const {
    expect_refusal(command(start), cause);
    EXPECT_FALSE(std::filesystem::exists(folder / "out"));
  }

  const ScratchFolder folder;
  Convention convention{.rotary = {.head_dim = 6, .base = 1000, .sections = {{"t", 1}, {"h", 1}, {"w", 1}}}};
  const TokenMatrix<> q = TokenMatrix<>::Random(kTokens, 12);
  const TokenMatrix<> k = TokenMatrix<>::Random(kTokens, 6);
  const TokenMatrix<> v = TokenMatrix<>::Random(kTokens, 4);
  std::vector<double> positions{0, 0, 0, 1, 2, 3, 1, 2, 4, 1, 3, 3, 5.5, 6, 7, 8, 8, 8, 4e6, 9, -2};
  std::map<std::string, StoredTensor> inputs{{"q", stored({q, 2})},
                                             {"k", stored({k, 1})},
                                             {"v", stored({v, 1})},
                                             {"positions", tensor("F64", {kTokens, 3}, positions)}};
};

TEST_F(TensorCommand, RotateKeepsTheTypesOfQueriesAndKeys) {
  const TokenMatrix<Bf16> narrow = k.cast<Bf16>();
  inputs["k"] = stored({narrow, 1});
  EXPECT_EQ(json_from(command({"rotate"}))["tensors"], Json::parse(R"({
    "q": {"dtype": "F32", "shape": [7, 2, 6]}, "k": {"dtype": "BF16", "shape": [7, 1, 6]}})"));
  for (Index token = 0; token < kTokens; ++token) {
    EXPECT_TRUE(output("q").row(token).tail(6).cast<double>().isApprox(rotated(q, token, 1), 1e-6));
    EXPECT_TRUE(output("k").row(token).cast<double>().isApprox(rotated(k, token, 0), 1e-2));
  }
}

TEST_F(TensorCommand, AttendPassesEachOptionOnInOneCallOrInChunks) {
  const std::vector<float> bias{0, 1, -1, 2, 0.5F, -2, 1}, sinks{1, -1}, q_norm{1, 2, 3, 1, 1, 2},
      k_norm{2, 1, 1, 3, 1, 1};
  const std::vector<Index> parents{-1, 0, 0}, segments{0, 2, kTokens};
  positions[18] = 9;
  inputs.insert({{"key_bias", tensor("F32", {kTokens}, bias)},
                 {"sinks", tensor("F32", {2}, sinks)},
                 {"q_norm", tensor("F32", {6}, q_norm)},
                 {"k_norm", tensor("F32", {6}, k_norm)},
                 {"parents", tensor("I64", {3}, parents)},
                 {"segments", tensor("I64", {3}, segments)}});
  Context cpu;
  TokenMatrix<> wanted(kTokens, 8);
  for (const bool causal : {true, false}) {
    const Mask mask = causal ? Mask::causal() : Mask::none();
    attend(cpu, {{q, 2}, {k, 1}, {v, 1}}, convention.angles(CoordinatesView(positions.data(), kTokens, 3)),
           {wanted, 2},
           {.mask = mask.with_segments(segments).with_tree(parents).with_reach({5, 4, 9}),
            .soft_cap = 2,
            .key_bias = bias,
            .sinks = sinks,
            .query_norm = Norm{q_norm},
            .key_norm = Norm{k_norm}});
    for (const Words& feeding : {Words{}, Words{"--chunk", "1"}, Words{"--chunk", "3", "--cache", "f16"}}) {
      json_from(command(
          Words{"attend", "--mask", causal ? "causal" : "none", "--softcap", "2", "--reach", "5,4,9"} +
          feeding));
      EXPECT_TRUE(output("out").isApprox(wanted, feeding.size() < 3 ? 1e-5F : 2e-3F));
    }
  }
  std::filesystem::remove(folder / "out");
  const std::vector<Index> cycle{1, 2, 0};
  inputs["parents"] = tensor("I64", {3}, cycle);
  expect_no_output({"attend", "--mask", "causal"}, "in: the tree has a cycle");
  inputs["sinks"] = tensor("F32", {6}, q_norm);
  expect_no_output({"attend", "--mask", "causal"},
                   "'sinks' must be a list with a number for each of the 2 query heads");
}

TEST_F(TensorCommand, RotateRefusesTensorsThatDoNotFit) {
  inputs.erase("k");
  inputs["q"] = stored({q, 3});
  expect_no_output({"rotate"}, "in: 'q' has 4 channels, but the model's heads have 6");
  inputs["q"] = stored({q.topRows(5), 2});
  expect_no_output({"rotate"}, "in: 'q' has 5 tokens, but 'positions' has 7");
  positions[4] = NAN;
  expect_no_output({"rotate"}, "must be finite, but token 1 has nan");
  inputs["positions"].shape = {3, kTokens};
  expect_no_output({"rotate"}, "'positions' has the shape [3, 7], but must be [token, 3]");
  inputs.erase("positions");
  expect_no_output({"rotate"}, "no tensor 'positions'");
}

TEST_F(TensorCommand, AttendMatchesThePlainFormulaInEachPrecision) {
  const std::pair<Words, double> cases[] = {{{}, 1e-5},
                                            {{"--precision", "bf16", "--threads", "1"}, 1e-2},
                                            {{"--precision", "int8"}, 4e-2},
                                            {{"--chunk", "1", "--cache", "bf16"}, 1e-2},
                                            {{"--chunk", "100", "--cache", "int8"}, 2e-2}};
  for (const auto& [flags, tolerance] : cases) {
    json_from(command(Words{"attend", "--mask", "causal"} + flags));
    EXPECT_LT(attention_error(true, 0, 0), tolerance) << ::testing::PrintToString(flags);
  }
}

TEST_F(TensorCommand, AttendTakesTheTableAndTheScoreGainOfTheChosenLayer) {
  convention.layer_groups = {{.layers = {2}, .rotary = convention.rotary, .score_gain = 4}};
  convention.rotary.base = 7;
  const TokenMatrix<> quarter = q / 4;
  inputs["q"] = stored({quarter, 2});
  for (const Words& feed : {Words{}, Words{"--chunk", "2"}}) {
    json_from(command(Words{"attend", "--mask", "causal", "--layer", "2"} + feed));
    EXPECT_LT(attention_error(true, 0, 0), 1e-5) << feed.size();
  }
}

TEST_F(TensorCommand, AttendKeepsToSegmentsWithOrWithoutACache) {
  const std::vector<std::int64_t> boundaries{0, 4, 4, kTokens};
  inputs["segments"] = tensor("I64", {4}, boundaries);
  inputs["q"] = stored({q.bottomRows(4), 2});
  for (const std::string mask : {"causal", "none"}) {
    for (const Words& feed : {Words{}, Words{"--chunk", "2"}}) {
      json_from(command(Words{"attend", "--mask", mask} + feed));
      EXPECT_LT(attention_error(mask == "causal", 3, 4), 1e-5) << mask << feed.size();
    }
  }
}

TEST_F(TensorCommand, AttendRefusesWhatItCannotDo) {
  const Words attend{"attend", "--mask", "causal"};
  expect_no_output({"attend"}, "--mask");
  expect_no_output(attend + Words{"--cache", "bf16"}, "--chunk");
  expect_no_output(attend + Words{"--chunk", "0"}, "at least 1");
  convention.unsupported_scores = "learned sinks";
  expect_no_output(attend, "learned sinks");
  const std::vector<std::int64_t> boundaries{0, 5};
  inputs["segments"] = tensor("I64", {2}, boundaries);
  expect_no_output(attend, "in: 'segments' must");
  inputs["v"] = stored({v.topRows(6), 1});
  expect_no_output(attend, "in: 'v' has the shape [6, 1, 4]");
}

}  // namespace
}  // namespace polyrope::testing
