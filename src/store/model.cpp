#include "ergon/model.hpp"

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "store/model_file.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDrawBlock = 8192;

Tensor checked_rows(const TableModel& model, const Tensor& x, std::string_view operation) {
  if (x.dim() != 2 || x.size(1) != std::ssize(model.columns) || !x.is_floating_point()) {
    throw bad_input("{}: x must be [N, {}] floats, but it is {} {}.", operation,
                    model.columns.size(), c10::str(x.sizes()), c10::toString(x.scalar_type()));
  }
  if (x.isinf().any().item<bool>()) throw bad_input("{}: x holds an infinity.", operation);
  return x.detach().to(at::kCPU, at::kDouble);
}

Tensor energies(const TableModel& model, const Tensor& x, std::string_view operation) {
  return model.marginal_energy(checked_rows(model, x, operation));
}

void check_count(std::int64_t count) {
  if (count < 0) throw bad_input("sample: the count is {}, but it must not be negative.", count);
}

}  // namespace

Model Model::load(const std::filesystem::path& path) {
  return Model(decode_model(read_file(path, kLargestModelBytes), path.string()));
}

void Model::save(const std::filesystem::path& path) const {
  write_file(path, encode_model(*parts_));
}

Tensor Model::energy(const Tensor& x) const {
  return energies(*parts_, x, "energy").to(x.options());
}

Tensor Model::score(const Tensor& x) const {
  return parts_->marginal_score(checked_rows(*parts_, x, "score")).to(x.options());
}

Tensor Model::log_prob(const Tensor& x) const {
  const auto& log_z = parts_->summary.log_z;
  if (!log_z.trusted) {
    throw bad_input(
        "log_prob: this model's log Z cannot be trusted, because {}. Use energy or "
        "p_value.",
        log_z.doubt);
  }
  return (-energies(*parts_, x, "log_prob") - log_z.value).to(x.options());
}

Tensor Model::p_value(const Tensor& x) const {
  return parts_->marginal_p_value(checked_rows(*parts_, x, "p_value")).to(x.options());
}

Tensor Model::sample(std::int64_t count, std::uint64_t seed) const {
  check_count(count);
  auto generator = seeded_generator(seed);
  const auto target = make_target(*parts_->potential);
  const auto sampler = parts_->make_drawing_sampler();
  auto draws = at::empty({count, std::ssize(columns())}, at::kDouble);
  for (std::int64_t first = 0; first < count; first += kDrawBlock) {
    auto z = random_rows(parts_->pool, std::min(kDrawBlock, count - first), generator);
    for (std::int64_t i = 0; i < parts_->drawing.transitions; ++i) {
      sampler->advance(*target, z, generator);
    }
    draws.slice(0, first, first + kDrawBlock).copy_(parts_->preprocess->decode(z));
  }
  return draws;
}

Tensor Model::sample(std::int64_t count, const Tensor& given, std::uint64_t seed) const {
  check_count(count);
  auto generator = seeded_generator(seed);
  return parts_->marginals().sample(checked_rows(*parts_, given.reshape({1, -1}), "sample"), count,
                                    generator);
}

Imputation Model::impute(const Tensor& x, double level) const {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw bad_input("impute: the level is {}, but it must be between 0 and 1.", level);
  const auto rows = checked_rows(*parts_, x, "impute");
  const auto incomplete = incomplete_rows(rows);
  const auto filled = parts_->marginals().impute(rows.index_select(0, incomplete), level);
  const auto merged = [&](const Tensor& some) {
    return rows.index_copy(0, incomplete, some).to(x.options());
  };
  return {.mean = merged(filled.mean), .low = merged(filled.low), .high = merged(filled.high)};
}

Tensor Model::held_out_rows() const { return parts_->held_out_rows.clone(); }

const std::vector<std::string>& Model::columns() const { return parts_->columns; }

const Summary& Model::summary() const { return parts_->summary; }

std::string Model::describe() const { return ergon::describe(*parts_).dump(); }

}  // namespace ergon
