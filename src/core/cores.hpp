#pragma once

#include <filesystem>
#include <optional>

namespace ergon {

/// How many threads this process should compute on: the cores that its affinity and its cgroup's
/// quota allow, shared among a launcher's ranks on this machine. It is at most LibTorch's own
/// number, which counts physical cores and obeys OMP_NUM_THREADS.
int default_threads();

/// This process's number among the ranks on its machine, if a launcher says it.
std::optional<std::int64_t> local_rank();

/// How many cores this process's affinity lets it run on.
int allowed_cores();

/// The lowest quota of this process's cgroup and of those above it, in cores. It is infinite if
/// there is none. `root` is that of the file system.
double cgroup_cores(const std::filesystem::path& root = "/");

}  // namespace ergon
