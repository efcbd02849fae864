// Calls through the public API reach the kernels that the table gives this CPU.
#include "attention/case.h"
#include "polyrope/cache.h"
#include "polyrope/linear.h"

namespace polyrope::testing {
namespace {

/// The names of the kernels that have run.
std::string kernels_run(const Context& cpu) {
  std::string names;
  for (const auto& [name, calls] : cpu.kernel_calls()) {
    if (calls > 0) names += (names.empty() ? "" : " ") + name;
  }
  return names;
}

/// The table's choice. A run on a known CPU names it in `variable` instead, which checks its detection too.
std::string expected_kernel(const char* variable, const kernels::GemmProblem& problem) {
  if (const char* name = std::getenv(variable)) return name;
  return std::string(kernels::choose_gemm(kernels::cpu_features(), problem).kernel->name);
}

TEST(Dispatch, RunsInt8PromptsAndProjectionsOnThisCpusKernel) {
  if (!cpu_has(Type::kInt8)) GTEST_SKIP() << "this CPU has no kernel for bytes";
  const std::string wanted = expected_kernel("POLYROPE_TEST_INT8_KERNEL",
                                             {.precision = kernels::Precision::kInt8, .shares_b = true});
  Case test({.keys = 140, .heads = 1, .key_heads = 1});
  Context attending;
  attend(attending, {test.q, test.k, test.v}, test.angles, test.blank_out(), {.precision = Type::kInt8});
  EXPECT_EQ(kernels_run(attending), wanted);

  for (const Type type : {Type::kInt8, Type::kInt4}) {
    for (const Index tokens : {1, 20}) {
      Context projecting;
      const Linear linear(projecting, Tensor::random(test.random, {16, 1, 64}), {.type = type});
      linear.apply(projecting, Tensor::random(test.random, {tokens, 1, 64}), Tensor({tokens, 1, 16}));
      EXPECT_EQ(kernels_run(projecting), wanted) << tokens << " tokens in " << name_of(type);
    }
  }
}

TEST(Dispatch, DecodesOnAnInt8CacheWithThisCpusKernel) {
  // A page is quantized once 64 later tokens follow it.
  const Case test({.keys = 400, .queries = 1, .heads = 4, .key_heads = 1});
  const Sequence prompt = mixed_prompt(three_axes(32), 400);
  KvCache cache(three_axes(32), {.layers = 1, .heads = 1, .head_dim = 32, .type = Type::kInt8});
  Context cpu;
  const ConstView k = test.k, v = test.v;
  attend(cpu, {.k = k.tokens({0, 399}), .v = v.tokens({0, 399})}, prompt.angles({0, 399}), cache.layer(0),
         {});
  attend(cpu, {test.q, k.tokens({399, 400}), v.tokens({399, 400})}, prompt.angles({399, 400}), cache.layer(0),
         test.blank_out(), {.precision = Type::kBf16});
  const std::string wanted =
      expected_kernel("POLYROPE_TEST_STORED_INT8_KERNEL",
                      {.precision = kernels::Precision::kBf16, .storage = Type::kInt8, .rows = 4});
  EXPECT_GT(cpu.kernel_calls()[wanted], 0) << "ran " << kernels_run(cpu);
}

}  // namespace
}  // namespace polyrope::testing
