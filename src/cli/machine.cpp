#include "cli/machine.h"

#include <atomic>
#include <vector>

#include "cli/timing.h"
#include "kernels/probes.h"
#include "support/workers.h"

namespace polyrope::cli {
namespace {

constexpr double kProbeSeconds = 0.15;
constexpr Index kProbeChunk = 1 << 16;

/// Highway has no bf16 multiply-add, so this is oneDNN on operands that stay in the caches.
double multiply_bf16_tiles(Worker& worker) {
  constexpr Index kRows = 192, kDepth = 512, kColumns = 128, kRepeats = 20;
  kernels::Panels b = kernels::Panels::layout(Type::kBf16, kDepth, kColumns);
  b.data = worker.packed.reserve(b.bytes());
  const kernels::Product product{
      .a = {worker.narrow_rows.reserve<float>(kRows * kDepth), Type::kBf16, kRows, kDepth},
      .b = b,
      .depth = {0, kDepth},
      .live = {0, kDepth},
      .columns = {0, kColumns},
      .c = {worker.scores.reserve<float>(kRows * kColumns), Type::kF32, kRows, kColumns}};
  for (Index repeat = 0; repeat < kRepeats; ++repeat) {
    worker.multiplier.multiply(worker.multiplier.method_for(kRows, Type::kBf16), product);
  }
  return 2.0 * kRows * kDepth * kColumns * kRepeats;
}

}  // namespace

double peak_operations(Context& cpu, Type precision) {
  const bool bf16 = kernels::native_precision(precision, 2) == Type::kBf16;
  std::atomic<double> each = 0;
  const auto work = [&](Worker& worker, Index) {
    each = bf16 ? multiply_bf16_tiles(worker) : kernels::spin_multiply_adds(1 << 19);
  };
  const double seconds = best_seconds_of([&] { cpu.state().run(cpu.threads(), work); }, kProbeSeconds);
  return each * cpu.threads() / seconds;
}

double peak_bandwidth(Context& cpu) {
  constexpr Index kFloats = 1 << 27;
  constexpr Index kShare = 16 * kProbeChunk;
  const std::vector<float> memory(kFloats, 1);
  const auto read = [&](Index task) {
    kernels::sum_memory(std::span(memory).subspan(task * kShare, kShare));
  };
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
