#include "tools/polyrope/simulation.h"

#include <algorithm>
#include <memory>
#include <vector>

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

/// Stands in for many cores: it runs the tasks one by one, and keeps each one's best time over several
/// rounds.
class TimingExecutor : public Executor {
 public:
  explicit TimingExecutor(int cores) : cores_(cores) {}

  int threads() const override { return cores_; }

  void run(Index count, const Task& task) override {
    if (next_ == phases.size()) phases.emplace_back();
    Phase& phase = phases[next_++];
    phase.resize(count, 1e9);
    for (Index index = 0; index < count; ++index) {
      const double seconds = seconds_of([&] { task(0, index); });
      phase[index] = std::min(phase[index], seconds);
      seconds_in_tasks += seconds;
    }
  }

  void start_round() {
    next_ = 0;
    seconds_in_tasks = 0;
  }

  std::vector<Phase> phases;
  double seconds_in_tasks = 0;

 private:
  int cores_;
  std::size_t next_ = 0;
};

}  // namespace

Balance simulate(const Workload& workload, Type precision, const ContextOptions& cores) {
  constexpr int kRounds = 5;
  const auto timer = std::make_shared<TimingExecutor>(Context(cores).threads());
  Context cpu({.always_onednn = cores.always_onednn, .executor = timer});
  const Job job = prepare(cpu, workload, precision);
  timer->phases.clear();
  double serial = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    timer->start_round();
    const double seconds = seconds_of(job.call);
    serial = std::min(serial, seconds - timer->seconds_in_tasks);
  }

  Index tasks = 0;
  double alone = serial, together = serial;
  for (const Phase& phase : timer->phases) {
    tasks += std::ssize(phase);
    alone += time_on(1, phase);
    together += time_on(cpu.threads(), phase);
  }
  return {.tasks = tasks / workload.layers, .speed_up = alone / together};
}

}  // namespace polyrope::cli
