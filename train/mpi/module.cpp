#include "train/mpi/module.hpp"

#include <mpi.h>

#include <array>

// MPI's default handler ends the job on any error, such as a lost rank.
void ergon_start_mpi(ergon::cli::Mpi* mpi) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  mpi->allows_threads = provided >= MPI_THREAD_FUNNELED;
  MPI_Comm_rank(MPI_COMM_WORLD, &mpi->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &mpi->size);
  mpi->sum = [](void* values, int count, ergon::cli::Mpi::Type type) {
    const std::array<MPI_Datatype, 4> types{MPI_FLOAT, MPI_DOUBLE, MPI_INT64_T, MPI_UINT8_T};
    MPI_Allreduce(MPI_IN_PLACE, values, count, types.at(static_cast<std::size_t>(type)), MPI_SUM,
                  MPI_COMM_WORLD);
  };
  mpi->finish = [](int status) {
    status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
  };
}
