#pragma once

#include "tools/polyrope/workloads.h"

namespace polyrope::cli {

struct Balance {
  Index tasks = 0;
  /// The time on one core, divided by the time on all of them.
  double speed_up = 0;
};

/// A simulation, not a measurement: the workload is planned for that many cores, its tasks are timed one by
/// one on this core, and each is dealt to the first core that is free. Memory, caches and barriers are taken
/// to cost nothing more.
Balance simulate(const Workload& workload, Type precision, const ContextOptions& cores);

}  // namespace polyrope::cli
