#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "base/bounds.h"
#include "runtime/executors.h"
#include "runtime/task_board.h"

namespace polyrope {

/// Operations are numbered from 1. Each thread counts those that it has entered, so one that comes late knows
/// that its operation is over, even if the next has begun.
struct TeamExecutor::Team {
  explicit Team(int threads) : entered(threads) {}

  TaskBoard board;
  std::vector<std::int64_t> entered;
  std::atomic<std::int64_t> started = 0;
  std::atomic<std::int64_t> finished = 0;
  /// The thread that runs the work.
  int leader = 0;
};

TeamExecutor::TeamExecutor(int threads) {
  require_within("a team's number of threads", threads, 1, kMaxThreads);
  team_ = std::make_unique<Team>(threads);
}

TeamExecutor::~TeamExecutor() = default;

int TeamExecutor::threads() const { return static_cast<int>(team_->entered.size()); }

void TeamExecutor::run(Index count, const Task& task) { team_->board.run(team_->leader, count, task); }

void TeamExecutor::enter(int thread, int threads, const std::function<void()>& work) {
  require(thread >= 0 && thread < threads && threads <= this->threads(),
          "thread {} of {} enters, but the team has room for the threads from 0 to {}", thread, threads,
          this->threads() - 1);
  Team& team = *team_;
  const std::int64_t operation = ++team.entered[thread];
  if (std::int64_t previous = operation - 1; !team.started.compare_exchange_strong(previous, operation)) {
    while (team.finished < operation) {
      // A task of the next operation may be claimed here too, which does no harm.
      if (!team.board.run_unclaimed(thread)) std::this_thread::yield();
    }
    return;
  }

  std::fill(team.entered.begin() + threads, team.entered.end(), operation);
  team.leader = thread;
  try {
    work();
  } catch (...) {
    team.finished = operation;
    throw;
  }
  team.finished = operation;
}

}  // namespace polyrope
