#pragma once

#include <filesystem>

namespace polyrope {

/// How many cores' worth of time this process's control groups allow, as `docker run --cpus` and Kubernetes
/// set it. Infinite without a limit. `root` is the folder that holds /proc and /sys.
double cpu_quota(const std::filesystem::path& root);

}  // namespace polyrope
