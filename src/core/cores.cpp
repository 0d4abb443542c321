#include "core/cores.hpp"

#include <ATen/Parallel.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>

namespace ergon {
namespace {

constexpr int kMostThreads = 16;  // An update has no more tiles of chains.

/// Without a quota, version 2 writes "max" and version 1 writes −1.
double quota_in(const std::filesystem::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

double ranks_here() {
  for (const auto* name :
       {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"}) {
    if (const auto* value = std::getenv(name)) return std::max(1.0, std::strtod(value, nullptr));
  }
  return 1;
}

}  // namespace

double cgroup_cores(const std::filesystem::path& root) {
  double cores = HUGE_VAL;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is number:controllers:path. Version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    auto folder = root / "sys/fs/cgroup" / controllers;
    cores = std::min(cores, quota_in(folder));
    for (const auto& name : std::filesystem::path(path).relative_path())
      cores = std::min(cores, quota_in(folder /= name));
  }
  return cores;
}

int allowed_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? CPU_COUNT(&allowed)
             : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

int default_threads() {
  const double share =
      std::min(static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)), cgroup_cores()) / ranks_here();
  const double cores = std::min<double>(share, allowed_cores());
  return std::clamp(static_cast<int>(cores), 1, std::min(at::get_num_threads(), kMostThreads));
}

}  // namespace ergon
