#include "kernels/gemm/gemm.h"

#include <fmt/core.h>

namespace polyrope::kernels {

ConstRows GemmPlan::operand(ConstRows floats, Buffer& memory) const {
  if (kernel->operand_type == floats.type) return floats;
  const Rows copy = matrix(memory, kernel->operand_type, floats.width);
  convert(floats, copy);
  return copy;
}

std::optional<QuantizedA> GemmPlan::quantized(ConstRows floats, Buffer& memory) const {
  if (kernel->scheme != QuantScheme::kInt16) return std::nullopt;
  QuantizedA a = QuantizedA::in(memory, QuantScheme::kInt16, rows, rows, floats.width);
  quantize_a(floats, {QuantScheme::kInt16}, 0, a);
  return a;
}

void Gemm::run(const GemmPlan& plan, const GemmArgs& args) {
  GemmPlan used = plan;
  if (args.b.type != plan.problem.storage || args.rerotation) {
    used.problem.storage = args.b.type;
    used.problem.rerotates_b = args.rerotation != nullptr;
    static_cast<GemmChoice&>(used) = choose_gemm(cpu_features(), used.problem);
  }
  if (try_kernel(*used.kernel, args)) return;

  used.kernel = used.fallback;
  GemmArgs finer = args;
  finer.a = used.operand(args.a, workspace_.a);
  if (!try_kernel(*used.kernel, finer)) try_kernel(gemm_kernels().back(), args);
}

bool Gemm::try_kernel(const GemmKernel& kernel, const GemmArgs& args) {
  if (!kernel.run(kernel, workspace_, args)) return false;
  const Index index = &kernel - gemm_kernels().data();
  ++calls_[index];
  if (index <= best_kernel_) {
    best_kernel_ = index;
    onednn_implementation_ = workspace_.onednn.implementation();
  }
  return true;
}

std::string Gemm::implementation() const {
  const GemmKernel& kernel = gemm_kernels()[best_kernel_];
  const std::string_view integers = !kernel.scheme ? "" : (in_bytes(*kernel.scheme) ? " int8" : " int16");
  return kernel.name.starts_with("onednn") ? fmt::format("oneDNN {}{}", onednn_implementation_, integers)
                                           : fmt::format("Highway {}{}", simd_target(), integers);
}

}  // namespace polyrope::kernels
