#include <gmock/gmock.h>

#include "polyrope/safetensors.h"
#include "support/program.h"

namespace polyrope::testing {
namespace {

/// Open MPI's ranks talk by TCP on loopback, whoever the user is and however few the cores. hwloc would
/// otherwise look for displays and GPUs.
Outcome run_on_ranks(int ranks, const std::string& file) {
  return run_program({"/usr/bin/env", "HWLOC_COMPONENTS=-gl,-opencl", "OMPI_MCA_pml=ob1",
                      "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo",
                      "OMPI_MCA_oob_tcp_if_include=lo", POLYROPE_MPIRUN, "--allow-run-as-root",
                      "--oversubscribe", "--timeout", "60", "-n", std::to_string(ranks),
                      POLYROPE_SHARDED_VIDEO, file});
}

Eigen::VectorXd answer_of(int ranks, const std::string& report) {
  const ScratchFolder folder;
  const Outcome outcome = run_on_ranks(ranks, folder / "out.safetensors");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, report);
  const std::vector<double> numbers = Safetensors(folder / "out.safetensors").numbers("out");
  return Eigen::VectorXd::Map(numbers.data(), std::ssize(numbers));
}

TEST(ShardedVideo, SeveralRanksEqualOneProcess) {
  const Eigen::VectorXd alone = answer_of(1, "rank 0 of 1 held 7212 of 7212 keys\n");
  ASSERT_EQ(alone.size(), 12 * 4 * 128);
  EXPECT_LT((answer_of(2, "rank 0 of 2 held 3600 of 7212 keys\n") - alone).norm() / alone.norm(), 1e-5);
  EXPECT_LT((answer_of(3, "rank 0 of 3 held 2400 of 7212 keys\n") - alone).norm() / alone.norm(), 1e-5);
}

TEST(ShardedVideo, AFailingRankEndsThemAll) {
  const ScratchFolder folder;
  const Outcome outcome = run_on_ranks(2, folder / "absent/out.safetensors");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("absent/out.safetensors"));
}

}  // namespace
}  // namespace polyrope::testing
