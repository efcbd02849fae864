#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "polyrope/executor.h"
#include "polyrope/types.h"

namespace polyrope {

struct ContextOptions {
  /// 0: one for each core that the affinity mask and a container's CPU quota allow, or OMP_NUM_THREADS if
  /// set.
  int threads = 0;
  /// Matrix products run in Highway where that is faster: without AVX-512, on VNNI, and for a part of a
  /// block. This keeps them on oneDNN. Decode always runs in Highway.
  bool always_onednn = false;
  /// Your own thread pool, in place of `threads`.
  std::shared_ptr<Executor> executor;
};

/// The threads, scratch memory and oneDNN primitives that calls reuse. It has one caller at a time.
/// The thread count never changes a result's bits.
class Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  int threads() const;

  /// Calls `task(index)` for each index in [0, count) on this context's threads, and rethrows the first
  /// exception once they have stopped. A task must not use this context.
  void for_each(Index count, const std::function<void(Index)>& task);

  /// Makes the work stop about once every `interval`, even inside a call, to run `pause` on the caller's
  /// thread. That may use other contexts, or throw to abandon the call. No result changes. Empty: no pauses.
  void pause_every(std::chrono::milliseconds interval, std::function<void()> pause);

  /// The scratch memory held now. It only grows.
  std::size_t scratch_bytes() const;

  /// The most specialised kernel among the last call's matrix products: "oneDNN brg:avx512_core_bf16",
  /// "Highway AVX2 int8", ...
  std::string implementation() const;
  /// How many matrix products each kernel has run on this context so far, by the names in docs/attention.md.
  std::map<std::string, Index> kernel_calls() const;

 private:
  friend class Runtime;

  std::unique_ptr<class Runtime> runtime_;
};

}  // namespace polyrope
