#include "train/launcher.hpp"

#ifdef ERGON_MPI
#include <mpi.h>
#endif

#include <cstdlib>
#include <optional>
#include <thread>

#include "core/errors.hpp"

namespace ergon::cli {
namespace {

bool was_launched() {
  for (const auto* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto* value = std::getenv(size)) return std::string_view(value) != "1";
  }
  return std::getenv("PMIX_RANK") != nullptr;
}

#ifdef ERGON_MPI
/// MPI's default handler ends the job on any error, such as a lost rank.
class MpiTeam final : public Team {
 public:
  MpiTeam() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  [[nodiscard]] std::int64_t rank() const override { return rank_; }
  [[nodiscard]] std::int64_t size() const override { return size_; }

  void sum(const at::Tensor& values) override {
    MPI_Allreduce(MPI_IN_PLACE, values.mutable_data_ptr(),
                  c10::checked_convert<int>(values.numel(), "int"), type_of(values), MPI_SUM,
                  MPI_COMM_WORLD);
  }

  void finish(int status) {
    if (std::exchange(is_finished_, true)) return;
    status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
  }

 private:
  static MPI_Datatype type_of(const at::Tensor& values) {
    if (values.dtype() == at::kFloat) return MPI_FLOAT;
    if (values.dtype() == at::kDouble) return MPI_DOUBLE;
    return values.dtype() == at::kLong ? MPI_INT64_T : MPI_UINT8_T;
  }

  int rank_ = 0;
  int size_ = 1;
  bool is_finished_ = false;
};

std::optional<MpiTeam> team;
#endif

}  // namespace

#ifdef ERGON_MPI
Team* join_team(const std::filesystem::path& data) {
  if (!was_launched()) return nullptr;
  if (team.emplace().size() > 1 && data == "-")
    throw bad_input("only one rank gets standard input. Give the ranks a file.");
  return &*team;
}

bool is_first_rank() { return !team || team->rank() == 0; }

void leave_team() {
  if (team) team->finish(0);
}

void abandon_team(int status, const std::function<void()>& report) {
  // Most errors strike every rank, and rank 0 then speaks for all of them.
  if (!is_first_rank()) std::this_thread::sleep_for(std::chrono::seconds(3));
  report();
  if (team) team->finish(status);
}
#else
Team* join_team(const std::filesystem::path& /*data*/) {
  if (!was_launched()) return nullptr;
  throw bad_input(
      "this Ergon was built without MPI, so its ranks cannot work together. Run it without a "
      "launcher.");
}

bool is_first_rank() { return true; }
void leave_team() {}
void abandon_team(int /*status*/, const std::function<void()>& report) { report(); }
#endif

}  // namespace ergon::cli
