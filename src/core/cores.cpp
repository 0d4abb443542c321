#include "core/cores.hpp"

#include <ATen/Parallel.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>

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

/// The number in the first of these that is set.
std::optional<std::int64_t> first_variable(std::initializer_list<const char*> names) {
  for (const auto* name : names) {
    if (const auto* value = std::getenv(name))
      return std::max(0LL, std::strtoll(value, nullptr, 10));
  }
  return std::nullopt;
}

/// Of those that this process may use. Hardware threads of one core count once.
int physical_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return allowed_cores();
  std::set<int> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    int first = cpu;
    std::ifstream("/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                  "/topology/thread_siblings_list") >>
        first;
    cores.insert(first);
  }
  return static_cast<int>(cores.size());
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
  const auto ranks = first_variable(
      {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"});
  const double share =
      std::min(static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)), cgroup_cores()) /
      static_cast<double>(std::max<std::int64_t>(1, ranks.value_or(1)));
  const double cores = std::min<double>(share, allowed_cores());
  // LibTorch asks MKL, which takes a rank for one thread.
  const auto wanted = ranks ? first_variable({"OMP_NUM_THREADS"}).value_or(physical_cores())
                            : at::get_num_threads();
  return std::clamp(static_cast<int>(cores), 1,
                    static_cast<int>(std::clamp<std::int64_t>(wanted, 1, kMostThreads)));
}

std::optional<std::int64_t> local_rank() {
  return first_variable({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"});
}

}  // namespace ergon
