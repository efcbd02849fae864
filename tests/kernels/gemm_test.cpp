// Each kernel of the table on its own, against a product in double.
#include <gtest/gtest.h>

#include <cstring>

#include "kernels/gemm/gemm.h"
#include "kernels/quant/quantized_weights.h"
#include "support/avx_vnni.h"
#include "support/other_machines.h"
#include "support/tensor.h"

namespace polyrope::kernels {
namespace {

using reference::Matrix;

/// Random operands in memory that held NaN before.
struct Operands {
  Operands(const GemmKernel& kernel, Index rows, Index depth, Index width, Role role)
      : plan{{&kernel, &kernel}, {.rows = rows}} {
    std::mt19937 random(rows * depth + width);
    a = testing::Tensor::random(random, {rows, 1, depth}, Type::kBf16).values();
    b = testing::Tensor::random(random, {depth, 1, width}, Type::kBf16).values();
    if (role == Role::kValues) a = a.cwiseAbs();

    const Type storage = kernel.scheme == QuantScheme::kStoredInt8 ? Type::kInt8 : kernel.operand_type;
    Panels packed = Panels::layout(storage, depth, width, kernel.padding == kOneDnnPadding);
    packed.data = b_memory.reserve(packed.bytes());
    std::memset(packed.data, 0xFF, packed.bytes());
    packed.zero_padding();
    const TokenMatrix<> b_floats = b.cast<float>(), a_floats = a.cast<float>();
    write_rows({b_floats.data(), Type::kF32, depth, width}, packed, 0);
    const Rows left = plan.matrix(a_memory, kernel.operand_type, depth);
    convert({a_floats.data(), Type::kF32, rows, depth}, left);

    args = {.a = left,
            .b = packed,
            .depth = {0, depth},
            .live = {0, depth},
            .columns = {0, width},
            .c = plan.matrix(c_memory, Type::kF32, round_up(width, kColumnGroup)),
            .role = role};
    if (!kernel.scheme || kernel.scheme == QuantScheme::kStoredInt8) return;
    args.b_cache = &cache.emplace(*kernel.scheme, role, packed, args.depth, args.columns);
    cache->place(cache_memory.reserve(cache->bytes()));
    std::memset(cache_memory.data(), 0xFF, cache->bytes());
  }

  bool run() { return plan.kernel->run(*plan.kernel, workspace, args); }
  Matrix c() const {
    return TokenMatrix<>::Map(args.c.row<float>(0), args.c.count, args.c.width)
        .leftCols(b.cols())
        .cast<double>();
  }

  GemmPlan plan;
  Matrix a, b;
  Buffer a_memory, b_memory, c_memory, cache_memory;
  std::optional<QuantCache> cache;
  GemmWorkspace workspace;
  GemmArgs args;
};

class EachKernel : public ::testing::TestWithParam<std::size_t> {
 protected:
  void SetUp() override {
    CpuFeatures cpu = cpu_features();
    cpu.emulated_bf16 = true;
    cpu.vnni = cpu.vnni || traps;
    if (!kernel.runs_on(cpu)) GTEST_SKIP() << "this CPU cannot run it";
    if (kernel.run == run_in_place)
      GTEST_SKIP() << "it takes no panels, so the tests of paged attention cover it";
  }

  /// The operands are bf16 numbers, so kernels on floats have only f32's sums to round.
  double bound() const {
    if (!kernel.scheme) return 1e-6;
    return kernel.scheme == QuantScheme::kInt16 ? 5e-4 : 2.5e-2;
  }

  const GemmKernel& kernel = gemm_kernels()[GetParam()];
  /// Whether the kernel runs as AVX-VNNI on a CPU that lacks it, which is slow.
  bool traps = kernel.fused && !cpu_features().vnni && std::string_view(simd_target()) == "AVX2";
  testing::EmulatedAvxVnni emulation;
};

INSTANTIATE_TEST_SUITE_P(, EachKernel, ::testing::Range<std::size_t>(0, gemm_kernels().size()),
                         [](const auto& info) { return std::string(gemm_kernels()[info.param].name); });

TEST_P(EachKernel, MultipliesAndAccumulatesAtAnyShape) {
  for (const Index rows : {1, 7, 33}) {
    if (traps && rows > 7) break;
    for (const auto& [depth, width, role] : {std::tuple(72, 256, Role::kKeys),
                                             {128, 64, Role::kKeys},
                                             {256, 80, Role::kValues},
                                             {64, 24, Role::kValues}}) {
      Operands operands(kernel, rows, depth, width, role);
      const Matrix wanted = operands.a * operands.b;
      ASSERT_TRUE(operands.run());
      EXPECT_LT(reference::error(operands.c(), wanted), bound()) << rows << " x " << depth << " x " << width;
      operands.args.accumulate = true;
      ASSERT_TRUE(operands.run());
      EXPECT_LT(reference::error(operands.c(), 2 * wanted), bound())
          << rows << " x " << depth << " x " << width;
    }
  }
}

TEST_P(EachKernel, CountsRowsThatAreNotLiveAsZeroWhateverTheyHold) {
  Operands operands(kernel, 9, 128, 48, Role::kValues);
  const Span live{3, 101};
  const std::vector<float> poison(48, NAN), zeros(128, 0);
  for (const Span dead : {Span{0, live.begin}, Span{live.end, 128}}) {
    write_rows({poison.data(), Type::kF32, dead.size(), 48, 0}, operands.args.b, dead.begin);
    convert({zeros.data(), Type::kF32, 9, dead.size(), 0},
            operands.plan.matrix(operands.a_memory, kernel.operand_type, 128).columns(dead));
  }
  operands.args.live = live;
  if (operands.cache) {
    operands.cache.emplace(*kernel.scheme, Role::kValues, operands.args.b, live, operands.args.columns)
        .place(operands.cache_memory.data());
  }
  ASSERT_TRUE(operands.run());
  const Matrix wanted =
      operands.a.middleCols(live.begin, live.size()) * operands.b.middleRows(live.begin, live.size());
  EXPECT_LT(reference::error(operands.c(), wanted), bound());
}

TEST_P(EachKernel, Keeps16BitsOfAAgainstStoredInt8OfAnyDepth) {
  if (kernel.scheme != QuantScheme::kStoredInt8) GTEST_SKIP() << "it does not read int8 panels";
  for (const Index depth : {1, 2, 3, 5, 6, 71}) {
    Operands operands(kernel, 5, depth, 32, Role::kKeys);
    // A lone element becomes the largest integer that there is.
    TokenMatrix<> a = operands.a.cast<float>(), stored(depth, 32);
    a.topRows(2).setZero();
    a.topRightCorner(2, 1) << 1, -1;
    operands.args.a = {a.data(), Type::kF32, 5, depth};
    read_rows(operands.args.b, {0, depth}, {0, 32}, {stored.data(), Type::kF32, depth, 32});
    ASSERT_TRUE(operands.run());
    EXPECT_LT(reference::error(operands.c(), a.cast<double>() * stored.cast<double>()), 5e-4) << depth;
  }
}

TEST_P(EachKernel, GivesTheSameBitsOnArmWithoutDotProducts) {
  if (kernel.scheme != QuantScheme::kNeonInt8 || !kernel.fused) GTEST_SKIP() << "it is not SDOT on bytes";
  GemmKernel widening = kernel;
  widening.fused = false;
  for (const Role role : {Role::kKeys, Role::kValues}) {
    Operands with(kernel, 11, 72, 48, role), without(widening, 11, 72, 48, role);
    ASSERT_TRUE(with.run() && without.run());
    EXPECT_EQ(with.c(), without.c());
  }
}

TEST_P(EachKernel, DeclinesOnlyWhatItsIntegersCannotHold) {
  Operands operands(kernel, 8, 64, 64, Role::kKeys);
  operands.args.tolerance = 1e-4F;
  EXPECT_EQ(operands.run(), !kernel.scheme || !in_bytes(*kernel.scheme));
  operands.args.tolerance = 10;
  operands.args.masked = true;
  EXPECT_EQ(operands.run(), kernel.scheme != QuantScheme::kInt16);
}

TEST_P(EachKernel, GivesTheSameBitsForQuantizedWeightsWithFewRowsOrMany) {
  if (!kernel.scheme || !in_bytes(*kernel.scheme)) GTEST_SKIP() << "it takes no bytes";
  constexpr Index kRows = 18, kDepth = 128, kWidth = 70;
  std::mt19937 random(3);
  const TokenMatrix<> w = testing::Tensor::random(random, {kWidth, 1, kDepth}).values().cast<float>();
  // An input that is parallel to an output's weights gives the largest sum that there can be.
  TokenMatrix<> x = testing::Tensor::random(random, {kRows, 1, kDepth}).values().cast<float>();
  x.topRows(2) = w.bottomRows(2);
  const Matrix wanted = x.cast<double>() * w.cast<double>().transpose();

  for (const Type type : {Type::kInt8, Type::kInt4}) {
    Buffer weight_memory, input_memory;
    GemmWorkspace workspace;
    QuantizedWeights weights{.type = type, .scheme = *kernel.scheme, .depth = kDepth, .width = kWidth};
    weights.plane_stride = weights.plane_bytes();
    weights.data = weight_memory.reserve(QuantizedWeights::kPlanes * weights.plane_stride);
    ASSERT_TRUE(quantize_weights({w.data(), Type::kF32, kWidth, kDepth}, weights, workspace.scratch));
    const QuantizedA inputs = QuantizedA::in(input_memory, weights.scheme, kRows, 32, kDepth);
    quantize_to_bytes({x.data(), Type::kF32, kRows, kDepth}, QuantizedWeights::input_limits(weights.scheme),
                      inputs);
    const auto product = [&](Index rows) -> Matrix {
      TokenMatrix<> c(rows, round_up(kWidth, kColumnGroup));
      EXPECT_TRUE(kernel.run(kernel, workspace,
                             {.a = {.count = rows},
                              .depth = {0, kDepth},
                              .live = {0, kDepth},
                              .columns = {0, kWidth},
                              .c = {c.data(), Type::kF32, rows, c.cols()},
                              .quantized_a = inputs.rows({0, rows}),
                              .weights = &weights}));
      return c.leftCols(kWidth).cast<double>();
    };
    const Matrix many = product(kRows);
    EXPECT_LT(reference::error(many, wanted), type == Type::kInt4 ? 8.5e-2 : 2.5e-2);
    EXPECT_EQ(product(7), Matrix(many.topRows(7))) << name_of(type);
  }
}

TEST(Panels, HaveZerosExactlyWhereOneDnnWantsPadding) {
  for (const Type type : {Type::kF32, Type::kBf16}) {
    Panels panels = Panels::layout(type, 72, 80, true);
    std::vector<std::byte> memory(panels.bytes(), std::byte{0xFF});
    panels.data = memory.data();
    EXPECT_FALSE(panels.has_zero_padding());
    panels.zero_padding();
    EXPECT_TRUE(panels.has_zero_padding());
    for (Index row = 0; row < panels.panel_depth; ++row) {
      for (Index column = 0; column < round_up(80, panels.panel_width); ++column) {
        ASSERT_EQ(*panels.element(row, column) == std::byte{0}, row >= 72 || column >= 80)
            << row << ", " << column;
      }
    }
  }
}

}  // namespace
}  // namespace polyrope::kernels
