#include "runtime/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace polyrope {
namespace {

namespace fs = std::filesystem;

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

/// cgroup v2 has both numbers in cpu.max, and v1 a file for each. No limit is "max" or -1.
double quota_of_group(const fs::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kNoQuota;
}

}  // namespace

double cpu_quota(const fs::path& root) {
  double least = kNoQuota;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is id:controllers:path. In v2 the controllers are left empty.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    // The limit of any ancestor holds too. A container may see its own group as the top of the tree.
    fs::path folder = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    least = std::min(least, quota_of_group(folder));
    for (const fs::path& name : fs::path(path).relative_path()) {
      least = std::min(least, quota_of_group(folder /= name));
    }
  }
  return least;
}

}  // namespace polyrope
