#include "kernels/gemm/choice.h"

#include <algorithm>

#include "kernels/gemm/drivers.h"

namespace polyrope::kernels {
namespace {

bool any_cpu(const CpuFeatures& /*cpu*/) { return true; }
bool has_avx2(const CpuFeatures& cpu) { return cpu.avx2; }
bool has_vnni(const CpuFeatures& cpu) { return cpu.vnni; }
bool has_vnni512(const CpuFeatures& cpu) { return cpu.vnni && cpu.avx512; }
bool has_bf16(const CpuFeatures& cpu) { return cpu.bf16; }
bool has_neon(const CpuFeatures& cpu) { return cpu.neon; }
bool has_dotprod(const CpuFeatures& cpu) { return cpu.dotprod; }
bool emulates(const CpuFeatures& cpu) { return cpu.emulated_bf16; }

bool any_problem(const CpuFeatures& /*cpu*/, const GemmProblem& /*problem*/) { return true; }

/// Smoothing and quantizing b to bytes pays only if many products share the result. Otherwise a request for
/// int8 runs as one for bf16.
bool int8_suits(const CpuFeatures& cpu, const GemmProblem& problem) {
  // On Arm, oneDNN is given only floats.
  const bool has_bytes = cpu.avx2 || (cpu.neon && !problem.always_onednn);
  return has_bytes && problem.precision == Precision::kInt8 && problem.shares_b;
}

/// Without AMX, oneDNN's int8 is 7 to 12% slower than Highway's: its sums take a second pass to dequantize.
bool onednn_int8_suits(const CpuFeatures& cpu, const GemmProblem& problem) {
  return int8_suits(cpu, problem) && (cpu.amx || problem.always_onednn);
}

bool bf16_suits(const CpuFeatures& cpu, const GemmProblem& problem) {
  if (problem.precision == Precision::kF32 || problem.depth % 2 == 1) return false;
  // What int8 declines may be too coarse in bf16 too, so as its fallback this leaves f32 operands alone.
  return int8_suits(cpu, problem) ? problem.storage != Type::kF32 : problem.rows > kFewRows;
}

/// Whether int16 is the fastest stand-in for bf16. Without VNNI, AVX-512's int16 is no faster than its f32.
bool int16_stands_in(const CpuFeatures& cpu, const GemmProblem& problem) {
  return cpu.avx2 && !cpu.bf16 && (cpu.vnni || !cpu.avx512) && !problem.always_onednn &&
         problem.precision != Precision::kF32 && (problem.shares_b || problem.rows >= kRowsToRepack);
}

bool int16_suits(const CpuFeatures& cpu, const GemmProblem& problem) {
  if (int8_suits(cpu, problem)) return problem.storage != Type::kInt8;
  return int16_stands_in(cpu, problem) && (problem.shares_b || problem.storage != Type::kInt8);
}

bool stored_int8_suits(const CpuFeatures& /*cpu*/, const GemmProblem& problem) {
  return problem.precision != Precision::kF32 && problem.storage == Type::kInt8;
}

/// Highway's f32 is within 7% of oneDNN's on AVX-512 and ahead of it on AVX2, and it neither pads nor copies.
bool onednn_f32_suits(const CpuFeatures& cpu, const GemmProblem& problem) {
  if (int8_suits(cpu, problem)) return true;
  if (problem.always_onednn) return problem.rows > kFewRows;
  return cpu.avx512 && problem.rows >= kRowsToRepack && !problem.partial && !int16_stands_in(cpu, problem);
}

bool in_place_suits(const CpuFeatures& /*cpu*/, const GemmProblem& problem) { return problem.b_in_place; }

using enum QuantScheme;

// clang-format off
constexpr GemmKernel kKernels[] = {
  // name              runs on      suits              run                padding         operands     integers     fused
  {"onednn_int8",      has_vnni512, onednn_int8_suits, run_onednn_int8,   kOneDnnPadding, Type::kF32,  kOneDnnInt8, true},
  {"onednn_int7",      has_avx2,    onednn_int8_suits, run_onednn_int8,   kOneDnnPadding, Type::kF32,  kOneDnnInt7},
  {"vnni_int8",        has_vnni,    int8_suits,        run_simd_int8,     kSimdPadding,   Type::kF32,  kVnniInt8,   true},
  {"simd_int7",        has_avx2,    int8_suits,        run_simd_int8,     kSimdPadding,   Type::kF32,  kInt8},
  {"sdot_int8",        has_dotprod, int8_suits,        run_simd_int8,     kSimdPadding,   Type::kF32,  kNeonInt8,   true},
  {"neon_int8",        has_neon,    int8_suits,        run_simd_int8,     kSimdPadding,   Type::kF32,  kNeonInt8},
  {"onednn_bf16",      has_bf16,    bf16_suits,        run_onednn_floats, kOneDnnPadding, Type::kBf16},
  {"emulated_bf16",    emulates,    bf16_suits,        run_emulated_bf16, kOneDnnPadding, Type::kBf16},
  {"onednn_f32",       any_cpu,     onednn_f32_suits,  run_onednn_floats, kOneDnnPadding, Type::kF32},
  {"vnni_int16",       has_vnni,    int16_suits,       run_simd_int16,    kSimdPadding,   Type::kF32,  kInt16,      true},
  {"simd_int16",       has_avx2,    int16_suits,       run_simd_int16,    kSimdPadding,   Type::kF32,  kInt16},
  {"vnni_stored_int8", has_vnni,    stored_int8_suits, run_stored_int8,   kSimdPadding,   Type::kF32,  kStoredInt8, true},
  {"simd_stored_int8", has_avx2,    stored_int8_suits, run_stored_int8,   kSimdPadding,   Type::kF32,  kStoredInt8},
  {"sdot_stored_int8", has_dotprod, stored_int8_suits, run_stored_int8,   kSimdPadding,   Type::kF32,  kStoredInt8, true},
  {"simd_in_place",    any_cpu,     in_place_suits,    run_in_place,      kSimdPadding,   Type::kF32},
  {"simd_f32",         any_cpu,     any_problem,       run_simd_floats,   kSimdPadding,   Type::kF32},
};
// clang-format on

}  // namespace

std::span<const GemmKernel> gemm_kernels() { return kKernels; }

GemmChoice choose_gemm(const CpuFeatures& cpu, const GemmProblem& problem) {
  const auto takes_it = [&](const GemmKernel& kernel) {
    if (problem.b_in_place) return kernel.run == run_in_place;
    if (problem.rerotates_b) return kernel.run == run_simd_floats;
    return kernel.runs_on(cpu) && kernel.suits(cpu, problem);
  };
  const GemmKernel* chosen = std::ranges::find_if(kKernels, takes_it);
  // Kernels on floats never decline. One that runs the same code on older instructions would decline as well.
  if (!chosen->scheme) return {chosen, chosen};
  return {chosen, std::find_if(chosen + 1, std::end(kKernels), [&](const GemmKernel& kernel) {
            return kernel.padding == chosen->padding && kernel.run != chosen->run && takes_it(kernel);
          })};
}

}  // namespace polyrope::kernels
