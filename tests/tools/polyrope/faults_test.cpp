#include "polyrope/safetensors.h"
#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

/// Inputs whose names and contents hold terminal codes.
class Faults : public ::testing::Test {
 protected:
  Faults() {
    const TokenMatrix<> q = TokenMatrix<>::Ones(64, 128), positions = TokenMatrix<>::Ones(64, 1);
    const StoredTensor heads = stored({q, 1});
    write_safetensors(tensors, {{"q", heads},
                                {"k", heads},
                                {"v", heads},
                                {"positions", {"F32", {64, 1}, stored({positions, 1}).bytes}}});
  }

  std::string named(const std::string& ending) const { return folder / (kTerminalCodes + ending); }
  std::string write(const std::string& ending, const Json& contents) const {
    return folder.write(kTerminalCodes + ending, contents.dump());
  }

  const ScratchFolder folder;
  const std::string tensors = named(".safetensors");
};

TEST_F(Faults, NamesAndContentsStayTextOnTheTerminal) {
  const std::string model =
      write(".json",
            {{"polyrope_convention", 1}, {"name", kTerminalCodes}, {"rotary", {{"axes", {kTerminalCodes}}}}});
  const std::string layout = write(
      ".boxes",
      {{{"box", {1, 2, 30, 40}}, {"text", kTerminalCodes}, {"role", kTerminalCodes}, {kTerminalCodes, 1}}});
  for (const Words& command : {Words{"describe", "--model", model},
                               {"positions", "--model", model, "text:2"},
                               {"positions", "--model", "layout", "layout:" + layout},
                               {"positions", "--model", "qwen3-vl", "image:" + layout},
                               {"positions", "--model", "qwen3-vl", "video:" + layout},
                               {"layout", layout},
                               {"layout", model},
                               {"bench", "--workloads", layout},
                               {"rotate", "--model", "qwen3-vl", tensors, named(".out")},
                               {kTerminalCodes}}) {
    SCOPED_TRACE(::testing::PrintToString(command));
    expect_spelled_out(run_polyrope(command));
    expect_spelled_out(run_polyrope(command + Words{"--json"}));
  }
  expect_spelled_out(run_polyrope({"attend", "--model", model, "--mask", "none", tensors, named(".out")}));
  EXPECT_EQ(json_from({"layout", layout})["elements"][0]["text"], kTerminalCodes);
}

TEST_F(Faults, AFullDiskOrAKillLeavesThePreviousOutput) {
  const std::string out = folder.write("out.png", "the previous file"), data = POLYROPE_TEST_DATA "/layout/";
  for (const Words& command :
       {Words{"rotate", "--model", "rope", tensors, out},
        {"layout", data + "letter.tsv", "--image", data + "letter.png", "--draw", out}}) {
    const Outcome full = run_until_fault(Fault::kFullDisk, 4, Words{POLYROPE_PROGRAM} + command);
    EXPECT_EQ(full.status, 2);
    EXPECT_THAT(full.err, ::testing::HasSubstr("cannot write " + out));
    EXPECT_EQ(run_until_fault(Fault::kKill, 4, Words{POLYROPE_PROGRAM} + command).status, -1);
    EXPECT_EQ(contents_of(out), "the previous file");
  }
}

}  // namespace
}  // namespace polyrope::testing
