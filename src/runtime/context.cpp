#include "polyrope/context.h"

#include <algorithm>

#include "runtime/runtime.h"

namespace polyrope {

Context::Context(const ContextOptions& options) : runtime_(std::make_unique<Runtime>(options)) {}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

int Context::threads() const { return static_cast<int>(runtime_->threads()); }

void Context::for_each(Index count, const std::function<void(Index)>& task) {
  runtime_->run(count, [&](Worker&, Index index) { task(index); });
}

void Context::pause_every(std::chrono::milliseconds interval, std::function<void()> pause) {
  runtime_->pauses = {std::move(pause), interval, std::chrono::steady_clock::now() + interval};
}

std::size_t Context::scratch_bytes() const {
  Index bytes = runtime_->packed.bytes() + runtime_->quantized.bytes() + runtime_->partials.bytes() +
                runtime_->reordered.bytes();
  for (const Worker& worker : runtime_->workers) bytes += worker.scratch_bytes();
  return bytes;
}

std::string Context::implementation() const {
  const auto best_kernel = [](const Worker& worker) { return worker.gemm.best_kernel(); };
  return std::ranges::min_element(runtime_->workers, {}, best_kernel)->gemm.implementation();
}

std::map<std::string, Index> Context::kernel_calls() const {
  std::map<std::string, Index> calls;
  for (const Worker& worker : runtime_->workers) {
    for (std::size_t kernel = 0; kernel < worker.gemm.calls().size(); ++kernel) {
      const Index count = worker.gemm.calls()[kernel];
      if (count > 0) calls[std::string(kernels::gemm_kernels()[kernel].name)] += count;
    }
  }
  return calls;
}

}  // namespace polyrope
