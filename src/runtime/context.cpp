#include "polyrope/context.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "base/require.h"
#include "runtime/workers.h"

namespace polyrope {

constexpr int kMaxThreads = 1024;

Index Worker::scratch_bytes() const {
  Index bytes = multiplier.scratch_bytes();
  for (const Buffer* buffer : {&rows, &narrow_rows, &scores, &narrow_weights, &weighted, &softmax,
                               &visibility, &positions, &relative_rows, &narrow_relative_rows,
                               &relative_scores, &narrow_relative_scores, &unpacked, &packed, &codes}) {
    bytes += buffer->bytes();
  }
  return bytes;
}

void Context::State::run(Index count, const void* task, void (*call)(const void*, Worker&, Index)) {
  if (stand_in && !alone_) return stand_in(count, [&](Index index) { call(task, workers.front(), index); });
  if (count <= 1 || threads() == 1 || alone_) {
    for (Index index = 0; index < count; ++index) call(task, workers.front(), index);
    return;
  }
  std::atomic<Index> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  // Always the whole team: OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(threads())
  try {
    Worker& worker = workers[omp_get_thread_num()];
    for (Index index = next++; index < count; index = next++) call(task, worker, index);
  } catch (...) {
    next = count;
    if (!failed.test_and_set()) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

void Context::State::forget_implementation() {
  for (Worker& worker : workers) worker.multiplier.forget();
}

Context::Context(ContextOptions options) : state_(std::make_unique<State>()) {
  require(options.threads >= 0 && options.threads <= kMaxThreads,
          "threads is {}, but must be from 1 to {}, or 0 for all cores", options.threads, kMaxThreads);
  const int threads = options.threads > 0 ? options.threads : omp_get_max_threads();
  for (int thread = 0; thread < threads; ++thread) state_->workers.emplace_back(options);
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

int Context::threads() const { return static_cast<int>(state_->threads()); }

void Context::for_each(Index count, const std::function<void(Index)>& task) {
  state_->run(count, [&](Worker&, Index index) { task(index); });
}

std::size_t Context::scratch_bytes() const {
  Index bytes = state_->packed.bytes() + state_->codes.bytes() + state_->partials.bytes();
  for (const Worker& worker : state_->workers) bytes += worker.scratch_bytes();
  return bytes;
}

std::string Context::implementation() const {
  const auto rank = [](const Worker& worker) { return worker.multiplier.rank(); };
  return std::ranges::max_element(state_->workers, {}, rank)->multiplier.implementation();
}

}  // namespace polyrope
