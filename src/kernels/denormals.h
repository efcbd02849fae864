#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace polyrope::kernels {

/// While it lives, this thread rounds results below 1e-38 to zero. The faintest attention weights give such
/// products, which count for nothing and cost an x86 CPU up to a hundred times the usual. On Arm it does
/// nothing: the flag there would zero such inputs too.
class FlushDenormals {
 public:
#ifdef __SSE__
  FlushDenormals() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _MM_SET_FLUSH_ZERO_MODE(found_); }

 private:
  unsigned found_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

}  // namespace polyrope::kernels
