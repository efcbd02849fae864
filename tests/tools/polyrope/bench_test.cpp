#include "support/scratch_folder.h"
#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

TEST(Bench, ReportsEachWorkloadWithItsLimitAndImplementation) {
  const ScratchFolder folder;
  const std::string shape = R"("tokens": 70, "heads": 6, "kv_heads": 1, "head_dim": 72)";
  const std::string file = folder.write(
      "workloads.json", "\xEF\xBB\xBF[\r\n" +
                            (R"({"name": "a", "kind": "prefill", "encoding": "shaw", )" + shape) +
                            R"(}, {"name": "b", "kind": "vision", "window": 64, )" + shape +
                            R"(}, {"name": "c", "kind": "decode", "layers": 2, )" + shape +
                            R"(}, {"name": "d", "kind": "rotate", )" + shape + "}]");
  const Json rows =
      json_from({"bench", "--workloads", file, "--precision", "bf16", "--seconds", "0", "--always-onednn"});
  ASSERT_EQ(rows.size(), 4);
  for (const Json& row : rows) {
    EXPECT_DOUBLE_EQ(row["share_of_peak"], row["limit_ms"].get<double>() / row["ms"].get<double>()) << row;
  }
  EXPECT_EQ(rows[2]["name"], "c");
  EXPECT_THAT(rows[0]["implementation"], ::testing::StartsWith("oneDNN "));
  EXPECT_THAT(rows[2]["implementation"], ::testing::StartsWith("Highway "));
}

TEST(Bench, KeepsToAvx2WhenAsked) {
  const Json rows = json_from({"bench", "--only", "prompt-short", "--seconds", "0", "--avx2"});
  EXPECT_THAT(rows[0]["implementation"], ::testing::ContainsRegex("^Highway (AVX2|SCALAR|EMU128|NEON)"));
}

TEST(Bench, SimulatesEnoughTasksForSixtyFourCoresAtBatchSizeOne) {
  const ScratchFolder folder;
  const std::string shape = R"("heads": 16, "kv_heads": 2, "head_dim": 8})";
  const std::string file = folder.write(
      "workloads.json",
      R"([{"name": "a", "kind": "prefill", "tokens": 600, "mask": "sliding", "strides": "fused", )" + shape +
          R"(, {"name": "b", "kind": "decode", "tokens": 16384, "edits": 2, )" + shape + "]");
  const Json rows = json_from({"bench", "--workloads", file, "--simulate", "--threads", "64"});
  ASSERT_EQ(rows.size(), 2);
  for (const Json& row : rows) EXPECT_GE(row["tasks"], 64) << row;
}

TEST(Bench, RefusesWorkloadsThatItCannotRun) {
  const ScratchFolder folder;
  const auto refuses = [&](const std::string& text, const std::string& cause) {
    expect_refusal({"bench", "--json", "--workloads", folder.write("list.json", text)}, cause);
  };
  refuses("[{", "list.json");
  refuses(R"([{"name": "x", "kind": "train"}])", "'train'");
  refuses(R"([{"name": "x", "kind": "vision", "tokens": 0}])", "tokens is 0");
  expect_refusal({"bench", "--only", "prompt-medium"}, "prompt-medium");
}

}  // namespace
}  // namespace polyrope::testing
