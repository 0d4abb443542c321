#include "train/launcher.hpp"

#include <dlfcn.h>

#include <csignal>
#include <cstdlib>
#include <optional>
#include <thread>

#include "core/errors.hpp"
#include "train/mpi/module.hpp"

namespace ergon::cli {
namespace {

bool was_launched() {
  for (const auto* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto* value = std::getenv(size)) return std::string_view(value) != "1";
  }
  return std::getenv("PMIX_RANK") != nullptr;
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

  void sum(const at::Tensor& values) override {
    mpi_.sum(values.mutable_data_ptr(), c10::checked_convert<int>(values.numel(), "int"),
             type_of(values));
  }

  void finish(int status) {
    if (!std::exchange(is_finished_, true)) mpi_.finish(status);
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
