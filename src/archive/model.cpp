#include "ergon/model.hpp"

#include "archive/row_model.hpp"

namespace ergon {
namespace {

Tensor checked_rows(const RowModel& model, const Tensor& x, std::string_view operation) {
  if (x.dim() != 2 || x.size(1) != std::ssize(model.columns) || !x.is_floating_point()) {
    throw bad_input("{}: x must be [N, {}] floats, but it is {} {}.", operation,
                    model.columns.size(), c10::str(x.sizes()), c10::toString(x.scalar_type()));
  }
  auto rows = x.detach().to(at::kCPU, at::kDouble);
  require_cells(rows, model.columns, model.levels, operation);
  return rows;
}

Tensor energies(const RowModel& model, const Tensor& x, std::string_view operation) {
  return model.marginal_energy(checked_rows(model, x, operation));
}

void check_count(std::int64_t count) {
  if (count < 0) throw bad_input("sample: the count is {}, but it must not be negative.", count);
}

}  // namespace

void Model::save(const std::filesystem::path& path) const { stored_->save(path); }

Tensor Model::energy(const Tensor& x) const {
  return energies(*stored_, x, "energy").to(x.options());
}

Tensor Model::score(const Tensor& x) const {
  return stored_->marginal_score(checked_rows(*stored_, x, "score")).to(x.options());
}

Tensor Model::log_prob(const Tensor& x) const {
  const auto& log_z = stored_->summary.log_z;
  if (!log_z.trusted) {
    throw bad_input(
        "log_prob: this model's log Z cannot be trusted, because {}. Use energy or "
        "p_value.",
        log_z.doubt);
  }
  return (-energies(*stored_, x, "log_prob") - log_z.value).to(x.options());
}

Tensor Model::p_value(const Tensor& x) const {
  return stored_->p_value(checked_rows(*stored_, x, "p_value")).to(x.options());
}

Tensor Model::sample(std::int64_t count, std::uint64_t seed) const {
  check_count(count);
  auto generator = seeded_generator(seed);
  return stored_->sample(count, generator);
}

Tensor Model::sample(std::int64_t count, const Tensor& given, std::uint64_t seed) const {
  check_count(count);
  if (at::atleast_2d(given).size(0) != 1)
    throw bad_input("sample: given must be one row, but it is {}.", c10::str(given.sizes()));
  auto generator = seeded_generator(seed);
  return stored_->sample_given(checked_rows(*stored_, at::atleast_2d(given), "sample"), count,
                               generator);
}

Imputation Model::impute(const Tensor& x, double level) const {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw bad_input("impute: the level is {}, but it must be between 0 and 1.", level);
  const auto rows = checked_rows(*stored_, x, "impute");
  const auto incomplete = incomplete_rows(rows);
  const auto filled = stored_->impute(rows.index_select(0, incomplete), level);
  const auto merged = [&](const Tensor& some) {
    return rows.index_copy(0, incomplete, some).to(x.options());
  };
  auto probability = at::where(rows.isnan(), rows, 1.0);
  if (filled.probability.defined()) probability.index_copy_(0, incomplete, filled.probability);
  return {.mean = merged(filled.mean),
          .low = merged(filled.low),
          .high = merged(filled.high),
          .probability = probability.to(x.options())};
}

Tensor Model::best(const Tensor& x) const {
  return stored_->best(checked_rows(*stored_, x, "best")).to(x.options());
}

const std::vector<std::string>& Model::columns() const { return stored_->columns; }

const Levels& Model::levels() const { return stored_->levels; }
const Summary& Model::summary() const { return stored_->summary; }

std::string Model::describe() const { return stored_->describe().dump(); }

}  // namespace ergon
