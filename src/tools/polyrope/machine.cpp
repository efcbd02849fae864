#include "tools/polyrope/machine.h"

#include <atomic>
#include <vector>

#include "runtime/runtime.h"
#include "tools/common/timing.h"
#include "tools/polyrope/probes.h"

namespace polyrope::cli {
namespace {

constexpr double kProbeSeconds = 0.15;
constexpr Index kProbeChunk = 1 << 16;
constexpr Index kProbeRows = 256, kProbeDepth = 384, kProbeColumns = 384;

/// The peak of a kernel that has no register-only probe: its GEMM on operands that fit in the CPU's caches.
double multiply_tiles(Worker& worker, const kernels::GemmPlan& plan) {
  constexpr Index kRepeats = 16;
  kernels::Panels b = kernels::Panels::layout(Type::kBf16, kProbeDepth, kProbeColumns);
  b.data = worker.packed.reserve(b.bytes());
  const Span depth{0, kProbeDepth}, columns{0, kProbeColumns};
  kernels::QuantCache quantized(plan.kernel->scheme.value_or(kernels::QuantScheme::kInt16),
                                kernels::Role::kKeys, b, depth, columns);
  quantized.place(worker.quantized.reserve(quantized.bytes()));
  const kernels::GemmArgs args{.a = plan.matrix(worker.rows, plan.kernel->operand_type, kProbeDepth),
                               .b = b,
                               .depth = depth,
                               .live = depth,
                               .columns = columns,
                               .c = plan.matrix(worker.scores, Type::kF32, kProbeColumns),
                               .b_cache = &quantized};
  for (Index repeat = 0; repeat < kRepeats; ++repeat) worker.gemm.run(plan, args);
  return 2.0 * kProbeRows * kProbeDepth * kProbeColumns * kRepeats;
}

}  // namespace

double peak_operations(Context& cpu, Index rows, Type precision) {
  kernels::GemmPlan plan = Runtime::of(cpu).gemm().plan({.precision = kernels::precision_of(precision),
                                                         .storage = Type::kBf16,
                                                         .rows = rows,
                                                         .depth = kProbeDepth,
                                                         .shares_b = rows >= kernels::kRowsToRepack});
  plan.rows = kProbeRows;
  const bool in_f32 = plan.kernel->operand_type == Type::kF32 && !plan.kernel->scheme;
  std::atomic<double> each = 0;
  const auto work = [&](Worker& worker, Index) {
    each = in_f32 ? spin_multiply_adds(1 << 19) : multiply_tiles(worker, plan);
  };
  const double seconds = best_seconds_of([&] { Runtime::of(cpu).run(cpu.threads(), work); }, kProbeSeconds);
  return each * cpu.threads() / seconds;
}

double peak_bandwidth(Context& cpu) {
  constexpr Index kFloats = 1 << 27;
  constexpr Index kShare = 16 * kProbeChunk;
  const std::vector<float> memory(kFloats, 1);
  const auto read = [&](Index task) { sum_memory(std::span(memory).subspan(task * kShare, kShare)); };
  return kFloats * sizeof(float) /
         best_seconds_of([&] { cpu.for_each(kFloats / kShare, read); }, kProbeSeconds);
}

double seconds_to_negate(Context& cpu, Index bytes) {
  std::vector<float> memory(bytes / sizeof(float), 1);
  const auto negate = [&](Index task) {
    constexpr float kMinusOne = -1;
    const Span part = piece({0, std::ssize(memory)}, kProbeChunk, task);
    const kernels::Rows row{&memory[part.begin], Type::kF32, 1, part.size()};
    kernels::convert(row, row, {&kMinusOne});
  };
  return best_seconds_of([&] { cpu.for_each(divide_up(std::ssize(memory), kProbeChunk), negate); },
                         kProbeSeconds);
}

}  // namespace polyrope::cli
