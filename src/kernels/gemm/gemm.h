#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/gemm/drivers.h"

namespace polyrope::kernels {

/// The kernel that was chosen for some products, and how their caller prepares the operands for it.
struct GemmPlan : GemmChoice {
  GemmProblem problem;
  /// Of a and c. A caller may lower it to run a part of the problem's rows on the same kernel.
  Index rows = problem.rows;

  Index padded_rows() const { return round_up(rows, kernel->padding.rows); }
  /// The columns of keys, or rows of values, that a product has to cover in order to cover these.
  Span widened(Span span) const {
    const Index unit = kernel->padding.columns;
    return {round_down(span.begin, kernel->scheme && in_bytes(*kernel->scheme) ? kChunk : unit),
            round_up(span.end, unit)};
  }
  /// Dense scratch for a or c.
  Rows matrix(Buffer& buffer, Type type, Index width) const {
    return {buffer.reserve(padded_rows() * width * size_of(type)), type, rows, width};
  }
  /// A dense f32 matrix as the kernel takes its a: itself, or a copy in bf16.
  ConstRows operand(ConstRows floats, Buffer& memory) const;
  /// The same matrix for GemmArgs::quantized_a, if the kernel's integers are the same against any b.
  std::optional<QuantizedA> quantized(ConstRows floats, Buffer& memory) const;
};

/// Runs one thread's matrix products, and counts them.
class Gemm {
 public:
  explicit Gemm(bool always_onednn) : always_onednn_(always_onednn), calls_(gemm_kernels().size()) {}

  /// Chooses the fastest kernel that is at least as precise as asked.
  GemmPlan plan(GemmProblem problem) const {
    problem.always_onednn = always_onednn_;
    return {choose_gemm(cpu_features(), problem), problem};
  }
  /// Whether b is best packed in oneDNN's wide panels.
  bool packs_for_onednn() const {
    return always_onednn_ || cpu_features().avx512 || cpu_features().emulated_bf16;
  }

  /// b may be stored in another type than the plan's.
  void run(const GemmPlan& plan, const GemmArgs& args);

  /// How many products each of gemm_kernels() has run.
  std::span<const Index> calls() const { return calls_; }
  /// The place in gemm_kernels() of the most specialised kernel since start_call(), and its description.
  Index best_kernel() const { return best_kernel_; }
  std::string implementation() const;
  void start_call() { best_kernel_ = std::ssize(calls_) - 1; }

  Index scratch_bytes() const {
    return workspace_.a.bytes() + workspace_.b.bytes() + workspace_.scratch.bytes();
  }

 private:
  bool try_kernel(const GemmKernel& kernel, const GemmArgs& args);

  bool always_onednn_;
  GemmWorkspace workspace_;
  std::vector<Index> calls_;
  Index best_kernel_ = std::ssize(calls_) - 1;
  std::string_view onednn_implementation_;
};

}  // namespace polyrope::kernels
