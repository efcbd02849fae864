#pragma once

#include <memory>
#include <string_view>

#include "kernels/product.h"

namespace polyrope::kernels {

/// Whether oneDNN has, on this CPU, a kernel that reads packed panels of this type where they lie.
bool has_packed_matmul(Type type);

/// Whether this CPU has AVX-512's VNNI, or AMX, and ONEDNN_MAX_CPU_ISA allows it.
bool allows_vnni();
bool allows_amx();

/// oneDNN's matmul for one thread. Each shape's primitive is made once and kept.
class OneDnn {
 public:
  OneDnn();
  OneDnn(OneDnn&&) noexcept;
  OneDnn& operator=(OneDnn&&) noexcept;
  ~OneDnn();

  /// Runs on the calling thread alone. a and b are of one type, all of b's rows are live, and the columns
  /// begin on a panel. Returns the name of the implementation that ran.
  std::string_view multiply(const Product& product);
  /// The same for words of uint8 and int8 codes, into int32. A part of b's rows is taken from one panel
  /// alone, as is everything where oneDNN has no packed kernel.
  std::string_view multiply_bytes(const Product& words);

 private:
  struct Primitives;
  Primitives& primitives();

  std::unique_ptr<Primitives> primitives_;
};

}  // namespace polyrope::kernels
