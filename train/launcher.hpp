#pragma once

#include <filesystem>
#include <functional>

#include "ergon/team.hpp"

namespace ergon::cli {

/// The other ranks, if mpirun or srun started this process. A plain run never touches MPI.
/// Throws if `data` is standard input, which only one rank would get.
Team* join_team(const std::filesystem::path& data);

/// False in a rank whose results and progress would only repeat rank 0's.
bool is_first_rank();

/// Leaves any team. After a failure it calls `report`, and ends the other ranks, which would wait
/// for this one for ever.
void leave_team();
void abandon_team(int status, const std::function<void()>& report);

}  // namespace ergon::cli
