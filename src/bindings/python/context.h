#pragma once

#include "bindings/python/bindings.h"

namespace polyrope::python {

/// Python's Context. Once PyTorch is imported, its tasks run on PyTorch's OpenMP threads: those spin between
/// operators, and a second pool would fight them for the cores.
class Cpu {
 public:
  Cpu(int threads, bool always_onednn);

  /// As Guarded::with().
  template <class Call>
  auto with(const Call& call) {
    look_for_pytorch();
    return context_.with(call);
  }

 private:
  class Threads;

  void look_for_pytorch();

  std::shared_ptr<Threads> threads_;
  Guarded<Context> context_;
};

}  // namespace polyrope::python
