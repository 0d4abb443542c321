#include "train/launcher.hpp"

#include <ATen/Parallel.h>
#include <dlfcn.h>

#include <csignal>
#include <cstdlib>
#include <optional>
#include <thread>

#include "core/errors.hpp"
#include "train/mpi/module.hpp"

namespace ergon::cli {
namespace {

/// How many tasks the launcher says that it started. mpirun inside Slurm speaks for itself, and a
/// batch script has no step.
std::optional<std::int64_t> launched_tasks() {
  for (const auto* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto* value = std::getenv(size)) return std::strtoll(value, nullptr, 10);
  }
  return std::nullopt;
}

bool was_launched() {
  const auto tasks = launched_tasks();
  if (tasks) return *tasks > 1;
  // Slurm and Open MPI always give the number. If it is gone, the user wants separate jobs.
  return std::getenv("PMIX_RANK") != nullptr && std::getenv("SLURM_STEP_ID") == nullptr &&
         std::getenv("OMPI_COMM_WORLD_RANK") == nullptr;
}

#ifdef ERGON_MPI
class MpiTeam final : public Team {
 public:
  MpiTeam() {
    struct sigaction on_hangup{};
    sigaction(SIGHUP, nullptr, &on_hangup);
    void* const module = dlopen(ERGON_MPI, RTLD_NOW | RTLD_GLOBAL);
    if (module == nullptr) throw run_failed("cannot load MPI: {}", dlerror());
    reinterpret_cast<decltype(&ergon_start_mpi)>(dlsym(module, "ergon_start_mpi"))(&mpi_);
    sigaction(SIGHUP, &on_hangup, nullptr);
  }

  [[nodiscard]] std::int64_t rank() const override { return mpi_.rank; }
  [[nodiscard]] std::int64_t size() const override { return mpi_.size; }

  [[nodiscard]] bool allows_threads() const { return mpi_.allows_threads; }

  void sum(const at::Tensor& values) override {
    mpi_.sum(values.mutable_data_ptr(), c10::checked_convert<int>(values.numel(), "int"),
             type_of(values));
  }

  void finish(int status) {
    if (!std::exchange(is_finished_, true)) mpi_.finish(mpi_.size > 1 ? status : 0);
  }

 private:
  static Mpi::Type type_of(const at::Tensor& values) {
    if (values.dtype() == at::kFloat) return Mpi::Type::float32;
    if (values.dtype() == at::kDouble) return Mpi::Type::float64;
    return values.dtype() == at::kLong ? Mpi::Type::int64 : Mpi::Type::uint8;
  }

  Mpi mpi_;
  bool is_finished_ = false;
};

std::optional<MpiTeam> team;
#endif

}  // namespace

#ifdef ERGON_MPI
Team* join_team(const std::filesystem::path& data) {
  if (!was_launched()) return nullptr;
  const auto ranks = team.emplace().size();
  if (const auto tasks = launched_tasks().value_or(ranks); tasks != ranks)
    throw bad_input(
        "the launcher started {} tasks, but MPI joined {}, so each would work alone and write the "
        "same model. "
        "Use srun --mpi=pmix, or the mpirun of Ergon's own MPI. For separate jobs, unset the "
        "launcher's SLURM_STEP_NUM_TASKS, PMI_SIZE and OMPI_COMM_WORLD_SIZE.",
        tasks, ranks);
  if (!team->allows_threads() && at::get_num_threads() > 1)
    throw bad_input(
        "this MPI does not allow threads in a rank. Pass --threads 1, and start more ranks.");
  if (ranks > 1 && data == "-")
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
