#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "polyrope/types.h"

namespace polyrope {

struct ContextOptions {
  /// 0 takes OpenMP's default: every core, unless OMP_NUM_THREADS says otherwise.
  int threads = 0;
  /// Products run in Highway where that is faster: without AVX-512, on VNNI, and for a part of a block.
  /// This keeps them on oneDNN. Decode always runs in Highway.
  bool always_onednn = false;
};

/// The threads, scratch memory and oneDNN primitives that calls reuse. It has one caller at a time.
/// The thread count never changes a result's bits.
class Context {
 public:
  explicit Context(ContextOptions options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  int threads() const;

  /// Calls `task(index)` for each index in [0, count) on this context's threads, and rethrows the first
  /// exception once they have stopped. A task must not use this context.
  void for_each(Index count, const std::function<void(Index)>& task);

  /// The scratch memory held now. It only grows.
  std::size_t scratch_bytes() const;

  /// What ran the matrix products of the last call: "oneDNN brg:avx512_core_bf16", "Highway AVX2", ...
  std::string implementation() const;

  struct State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace polyrope
