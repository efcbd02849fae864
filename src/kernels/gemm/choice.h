// The table of matrix-product kernels, and the one function that chooses among them.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "kernels/cpu_features.h"
#include "kernels/gemm/args.h"

namespace polyrope::kernels {

/// The coarsest arithmetic that a product may use. How its operands are stored is a Type.
enum class Precision { kF32, kBf16, kInt8 };

/// The precision that the public API names by a type.
constexpr Precision precision_of(Type type) {
  if (type == Type::kF32) return Precision::kF32;
  return type == Type::kInt8 ? Precision::kInt8 : Precision::kBf16;
}

/// All that the choice of kernel knows of a product.
struct GemmProblem {
  Precision precision = Precision::kF32;
  /// How b is stored.
  Type storage = Type::kF32;
  /// The shape of a.
  Index rows = 0;
  Index depth = 0;
  /// Whether many products share one quantized copy of b, so that quantizing it costs each of them little.
  bool shares_b = false;
  /// Whether only a part of b is used, which oneDNN would have to copy and pad.
  bool partial = false;
  /// ContextOptions::always_onednn.
  bool always_onednn = false;
  /// Whether b is rotated as it is read: see GemmArgs::rerotation.
  bool rerotates_b = false;
  /// Whether b is read where the caller holds it: see GemmArgs::b_rows.
  bool b_in_place = false;
};

/// The units to which a kernel's operands are rounded up.
struct Padding {
  /// Spare rows of a and c hold anything, and are ignored.
  Index rows;
  /// A part of b begins and ends on a multiple of this many columns or, for values, rows.
  Index columns;

  bool operator==(const Padding&) const = default;
};

inline constexpr Padding kSimdPadding{.rows = 1, .columns = kColumnGroup};
/// oneDNN compiles a kernel for each shape, so it is given only a few shapes.
inline constexpr Padding kOneDnnPadding{.rows = 32, .columns = kChunk};

struct GemmWorkspace;

struct GemmKernel {
  std::string_view name;
  /// Whether a CPU can run it, and whether it is then the fastest of those that follow it in the table.
  bool (*runs_on)(const CpuFeatures&);
  bool (*suits)(const CpuFeatures&, const GemmProblem&);
  /// Returns false, with c untouched, if it declines these operands.
  bool (*run)(const GemmKernel&, GemmWorkspace&, const GemmArgs&);

  Padding padding = kSimdPadding;
  /// The type in which it takes a, and in which b is best packed for it.
  Type operand_type = Type::kF32;
  /// The integers that it quantizes both sides to, if any.
  std::optional<QuantScheme> scheme;
  /// Whether it multiplies and adds integers in one instruction: VNNI, or Arm's SDOT.
  bool fused = false;
};

/// In order of preference. The last one runs every product on every CPU.
std::span<const GemmKernel> gemm_kernels();

struct GemmChoice {
  const GemmKernel* kernel;
  /// Runs if `kernel` declines. It takes the same padding, and is at least as precise.
  const GemmKernel* fallback;
};

GemmChoice choose_gemm(const CpuFeatures& cpu, const GemmProblem& problem);

}  // namespace polyrope::kernels
