#include "runtime/executors.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "base/require.h"
#include "runtime/cpu_quota.h"

namespace polyrope {
namespace {

class OpenMpExecutor : public Executor {
 public:
  explicit OpenMpExecutor(int threads) : threads_(threads) {}

  int threads() const override { return threads_; }

  void run(Index count, const Task& task) override {
    std::atomic<Index> next = 0;
    // Always the whole team: OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(threads_)
    for (Index index = next++; index < count; index = next++) task(omp_get_thread_num(), index);
  }

 private:
  int threads_;
};

}  // namespace

std::shared_ptr<Executor> openmp_executor(int threads) { return std::make_shared<OpenMpExecutor>(threads); }

std::shared_ptr<Executor> default_executor(int threads) {
  return omp_get_proc_bind() == omp_proc_bind_false ? tbb_executor(threads) : openmp_executor(threads);
}

void stop_idle_threads() {
  omp_pause_resource_all(omp_pause_soft);
  stop_tbb_workers();
}

int thread_count(int threads) {
  require(threads >= 0 && threads <= kMaxThreads,
          "threads is {}, but must be from 1 to {}, or 0 for all cores", threads, kMaxThreads);
  if (threads > 0) return threads;
  const int wanted = std::min(omp_get_max_threads(), kMaxThreads);
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return wanted;
  // Under OMP_PROC_BIND this thread has been pinned to one core, and only OpenMP knows the process's mask.
  cpu_set_t mask;
  const bool own_mask =
      omp_get_proc_bind() == omp_proc_bind_false && sched_getaffinity(0, sizeof mask, &mask) == 0;
  const int cores = own_mask ? CPU_COUNT(&mask) : omp_get_num_procs();
  return static_cast<int>(std::min<double>(std::min(wanted, cores), std::ceil(cpu_quota("/"))));
}

}  // namespace polyrope
