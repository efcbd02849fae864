#include "kernels/gemm/choice.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>

namespace polyrope::kernels {
namespace {

constexpr CpuFeatures kPlain{};
constexpr CpuFeatures kZen3{.avx2 = true};
constexpr CpuFeatures kAlderLake{.avx2 = true, .vnni = true};
constexpr CpuFeatures kSkylake{.avx2 = true, .avx512 = true};
constexpr CpuFeatures kIceLake{.avx2 = true, .avx512 = true, .vnni = true};
constexpr CpuFeatures kZen5{.avx2 = true, .avx512 = true, .vnni = true, .bf16 = true};
constexpr CpuFeatures kSapphireRapids{.avx2 = true, .avx512 = true, .vnni = true, .bf16 = true, .amx = true};
constexpr CpuFeatures kCortexA72{.neon = true};
constexpr CpuFeatures kCortexA76{.neon = true, .dotprod = true};
constexpr CpuFeatures kX86Cpus[] = {kSapphireRapids, kZen5, kIceLake, kSkylake, kAlderLake, kZen3, kPlain};
constexpr CpuFeatures kArmCpus[] = {kCortexA76, kCortexA72};
constexpr CpuFeatures kAllCpus[] = {kSapphireRapids, kZen5,      kIceLake,   kSkylake, kAlderLake,
                                    kZen3,           kCortexA76, kCortexA72, kPlain};

/// The kernel on each CPU in turn, with its fallback after a slash if it may decline.
std::string choices(const GemmProblem& problem, std::span<const CpuFeatures> cpus = kX86Cpus) {
  std::string names;
  for (const CpuFeatures& cpu : cpus) {
    const auto [kernel, fallback] = choose_gemm(cpu, problem);
    names += (names.empty() ? "" : " ") + std::string(kernel->name);
    if (fallback != kernel) names += "/" + std::string(fallback->name);
  }
  return names;
}

GemmProblem prefill(Precision precision) {
  return {.precision = precision, .rows = 128, .depth = 64, .shares_b = true};
}

TEST(KernelChoice, GivesEachCpuItsFastestKernelForAPrompt) {
  EXPECT_EQ(choices(prefill(Precision::kF32)),
            "onednn_f32 onednn_f32 onednn_f32 onednn_f32 simd_f32 simd_f32 simd_f32");
  EXPECT_EQ(choices(prefill(Precision::kBf16)),
            "onednn_bf16 onednn_bf16 vnni_int16/simd_f32 onednn_f32 vnni_int16/simd_f32 simd_int16/simd_f32 "
            "simd_f32");
  EXPECT_EQ(choices(prefill(Precision::kInt8)),
            "onednn_int8/onednn_f32 vnni_int8/vnni_int16 vnni_int8/vnni_int16 simd_int7/simd_int16 "
            "vnni_int8/vnni_int16 simd_int7/simd_int16 simd_f32");
}

TEST(KernelChoice, KeepsDecodeInHighwayAndReadsAnInt8CacheAsItIs) {
  GemmProblem decode{.precision = Precision::kBf16, .storage = Type::kBf16, .rows = 8, .depth = 128};
  EXPECT_EQ(choices(decode), "simd_f32 simd_f32 simd_f32 simd_f32 simd_f32 simd_f32 simd_f32");
  decode.storage = Type::kInt8;
  EXPECT_EQ(choices(decode),
            "vnni_stored_int8/simd_f32 vnni_stored_int8/simd_f32 vnni_stored_int8/simd_f32 "
            "simd_stored_int8/simd_f32 vnni_stored_int8/simd_f32 simd_stored_int8/simd_f32 simd_f32");
}

TEST(KernelChoice, RunsInt8AsBf16WithoutSharingAndAPartOfABlockInHighway) {
  EXPECT_EQ(choices({.precision = Precision::kInt8, .rows = 64, .depth = 80}),
            choices({.precision = Precision::kBf16, .rows = 64, .depth = 80}));
  EXPECT_EQ(choices({.rows = 128, .depth = 64, .partial = true}),
            "simd_f32 simd_f32 simd_f32 simd_f32 simd_f32 simd_f32 simd_f32");
}

TEST(KernelChoice, GivesArmBytesForInt8AndF32ForTheRest) {
  EXPECT_EQ(choices(prefill(Precision::kF32), kArmCpus), "simd_f32 simd_f32");
  EXPECT_EQ(choices(prefill(Precision::kBf16), kArmCpus), "simd_f32 simd_f32");
  GemmProblem int8 = prefill(Precision::kInt8);
  EXPECT_EQ(choices(int8, kArmCpus), "sdot_int8/simd_f32 neon_int8/simd_f32");
  int8.storage = Type::kInt8;
  EXPECT_EQ(choices(int8, kArmCpus), "sdot_int8/sdot_stored_int8 neon_int8/simd_f32");
  int8.always_onednn = true;
  EXPECT_EQ(choices(int8, kArmCpus), "onednn_f32 onednn_f32");
  EXPECT_EQ(
      choices({.precision = Precision::kBf16, .storage = Type::kInt8, .rows = 8, .depth = 128}, kArmCpus),
      "sdot_stored_int8/simd_f32 simd_f32");
}

TEST(KernelChoice, IsAsTheManualsTableSays) {
  const char* names[] = {"AMX",
                         "AVX-512 with bf16",
                         "AVX-512 with VNNI",
                         "AVX-512",
                         "AVX-VNNI",
                         "AVX2",
                         "NEON with dot products",
                         "NEON",
                         "Others"};
  const auto decode = [](Type storage) {
    return GemmProblem{.precision = Precision::kBf16, .storage = storage, .rows = 16, .depth = 128};
  };
  std::string table;
  for (std::size_t row = 0; row < std::size(kAllCpus); ++row) {
    table += std::string("| ") + names[row] + " |";
    for (const GemmProblem& problem : {prefill(Precision::kF32), prefill(Precision::kBf16),
                                       prefill(Precision::kInt8), decode(Type::kBf16), decode(Type::kInt8)}) {
      table += " `" + std::string(choose_gemm(kAllCpus[row], problem).kernel->name) + "` |";
    }
    table += '\n';
  }
  std::ostringstream manual;
  manual << std::ifstream(POLYROPE_TEST_DATA "/../../docs/attention.md").rdbuf();
  EXPECT_NE(manual.str().find(table), std::string::npos) << "docs/attention.md should have:\n" << table;
}

TEST(KernelChoice, RerotatesKeysInF32WhateverTheirType) {
  EXPECT_EQ(choices({.precision = Precision::kInt8,
                     .storage = Type::kInt8,
                     .rows = 4,
                     .depth = 64,
                     .rerotates_b = true}),
            "simd_f32 simd_f32 simd_f32 simd_f32 simd_f32 simd_f32 simd_f32");
}

TEST(KernelChoice, StaysOnOneDnnWhenAsked) {
  GemmProblem problem = prefill(Precision::kInt8);
  problem.always_onednn = true;
  problem.storage = Type::kBf16;
  EXPECT_EQ(choices(problem),
            "onednn_int8/onednn_bf16 onednn_int8/onednn_bf16 onednn_int8/onednn_f32 onednn_int7/onednn_f32 "
            "onednn_int7/onednn_f32 onednn_int7/onednn_f32 onednn_f32");
}

TEST(KernelChoice, IsAlwaysRunnableFineEnoughAndAlikeForEveryStorageType) {
  const auto coarseness = [](const GemmKernel* kernel) {
    if (kernel->scheme) return in_bytes(*kernel->scheme) ? Precision::kInt8 : Precision::kBf16;
    return precision_of(kernel->operand_type);
  };
  for (const CpuFeatures& cpu : kAllCpus) {
    for (const Precision precision : {Precision::kF32, Precision::kBf16, Precision::kInt8}) {
      for (const Index rows : {1, 16, 17, 31, 32, 128}) {
        for (int flags = 0; flags < 16; ++flags) {
          GemmProblem problem{precision,        Type::kF32,      rows, 64 + (flags & 1), (flags & 2) != 0,
                              (flags & 4) != 0, (flags & 8) != 0};
          const GemmKernel* for_f32 = choose_gemm(cpu, problem).kernel;
          for (const Type storage : {Type::kF32, Type::kBf16, Type::kInt8}) {
            problem.storage = storage;
            const auto [kernel, fallback] = choose_gemm(cpu, problem);
            ASSERT_TRUE(kernel->runs_on(cpu) && fallback->runs_on(cpu));
            ASSERT_LE(coarseness(kernel), precision);
            ASSERT_LE(coarseness(fallback), coarseness(kernel));
            // A tile prepares its queries once, and then meets blocks of any type.
            ASSERT_TRUE(kernel->padding == for_f32->padding && fallback->padding == kernel->padding);
            ASSERT_EQ(kernel->operand_type, for_f32->operand_type);
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace polyrope::kernels
