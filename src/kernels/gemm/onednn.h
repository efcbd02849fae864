#pragma once

#include <memory>
#include <string_view>

#include "kernels/gemm/args.h"

namespace polyrope::kernels {

/// Whether oneDNN has, on this CPU, a kernel that reads packed panels of this type in place.
bool onednn_reads_panels(Type type);

/// Whether this CPU has AVX-512 VNNI, or AMX, and ONEDNN_MAX_CPU_ISA allows it; or whether AVX-VNNI is the
/// most that they allow.
bool onednn_allows_vnni();
bool onednn_allows_avx_vnni();
bool onednn_allows_amx();

/// oneDNN's matmul on the calling thread alone. Each shape's primitive is made once and kept.
class OneDnn {
 public:
  OneDnn();
  OneDnn(OneDnn&&) noexcept;
  OneDnn& operator=(OneDnn&&) noexcept;
  ~OneDnn();

  /// a and b are of one type, all of b's rows are live, and the columns begin on a panel.
  void multiply(const GemmArgs& args);
  /// The same for words of uint8 and int8, into int32. If only some of b's rows are used, or oneDNN cannot
  /// read int8 panels in place, the columns must lie within one panel.
  void multiply_bytes(const GemmArgs& words);

  /// oneDNN's name for the kernel of the last call, such as "brg:avx512_core_bf16".
  std::string_view implementation() const;

 private:
  struct Primitives;
  Primitives& primitives();

  std::unique_ptr<Primitives> primitives_;
};

}  // namespace polyrope::kernels
