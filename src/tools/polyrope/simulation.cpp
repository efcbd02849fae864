#include "tools/polyrope/simulation.h"

#include <algorithm>
#include <vector>

#include "runtime/workers.h"
#include "tools/common/timing.h"

namespace polyrope::cli {
namespace {

/// The seconds of each task that runs between two barriers.
using Phase = std::vector<double>;

double time_on(int cores, const Phase& tasks) {
  std::vector<double> busy(cores);
  for (const double seconds : tasks) *std::ranges::min_element(busy) += seconds;
  return *std::ranges::max_element(busy);
}

}  // namespace

Balance simulate(const Workload& workload, Type precision, ContextOptions cores) {
  constexpr int kRounds = 5;
  Context cpu(cores);
  // Every task, and the rest of the call, keeps its best time of the rounds.
  std::vector<Phase> phases;
  std::size_t next = 0;
  double in_tasks = 0;
  cpu.state().stand_in = [&](Index count, const std::function<void(Index)>& task) {
    if (next == phases.size()) phases.emplace_back();
    Phase& phase = phases[next++];
    phase.resize(count, 1e9);
    for (Index index = 0; index < count; ++index) {
      const double seconds = seconds_of([&] { task(index); });
      phase[index] = std::min(phase[index], seconds);
      in_tasks += seconds;
    }
  };
  const Job job = prepare(cpu, workload, precision);
  phases.clear();
  double serial = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    next = 0;
    in_tasks = 0;
    const double seconds = seconds_of(job.call);
    serial = std::min(serial, seconds - in_tasks);
  }

  Index tasks = 0;
  double alone = serial, together = serial;
  for (const Phase& phase : phases) {
    tasks += std::ssize(phase);
    alone += time_on(1, phase);
    together += time_on(cpu.threads(), phase);
  }
  return {.tasks = tasks / workload.layers, .speed_up = alone / together};
}

}  // namespace polyrope::cli
