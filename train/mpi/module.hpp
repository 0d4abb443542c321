#pragma once

#include <cstdint>

// Loading MPI's libraries takes a quarter of a second, and UCX among them takes SIGHUP for itself.
// So they are linked to a module, which only a launched process opens.
namespace ergon::cli {

struct Mpi {
  enum class Type : std::uint8_t { float32, float64, int64, uint8 };

  int rank = 0;
  int size = 1;
  bool allows_threads = false;  ///< Beside the one that calls MPI.
  void (*sum)(void* values, int count, Type type) = nullptr;
  void (*finish)(int status) = nullptr;
};

}  // namespace ergon::cli

extern "C" void ergon_start_mpi(ergon::cli::Mpi* mpi);
