#pragma once

#include <memory>

#include "polyrope/executor.h"

namespace polyrope {

inline constexpr int kMaxThreads = 1024;

/// On oneTBB's workers. The caller starts on the tasks at once and others join as they can, so a thread that
/// the system has set aside for another process holds nobody up.
std::shared_ptr<Executor> tbb_executor(int threads);

/// On OpenMP's team, for a process whose other work runs there: its idle threads spin, and would fight a
/// second pool for the cores. A call waits for the whole team.
std::shared_ptr<Executor> openmp_executor(int threads);

/// oneTBB, unless OMP_PROC_BIND has pinned the calling thread, whose one core all of oneTBB's workers would
/// inherit.
std::shared_ptr<Executor> default_executor(int threads);

/// Call this before a fork, so that the child can start threads of its own. They start again when they are
/// needed.
void stop_idle_threads();
/// The part of that which concerns oneTBB.
void stop_tbb_workers();

/// What ContextOptions::threads stands for. Throws if it is out of range.
int thread_count(int threads);

}  // namespace polyrope
