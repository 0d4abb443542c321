#include "report/survey.hpp"

#include <fmt/format.h>

#include "io/table_reader.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kSampledRows = 4000;
constexpr std::int64_t kStrangestRows = 15;

class Surveyor {
 public:
  Surveyor(const Model& model, Generator& generator) : model_(&model), generator_(&generator) {
    survey.sample = survey.strangest = at::empty({0, std::ssize(model.columns())}, at::kDouble);
    survey.p_values = energies_ = lots_ = at::empty({0}, at::kDouble);
  }

  void add(const Tensor& rows, const std::function<std::string(std::int64_t)>& place) {
    const auto p_values = model_->p_value(rows);
    survey.rows += rows.size(0);
    survey.surprising += (p_values < 0.05).sum().item<std::int64_t>();

    // The rows with the lowest lots are a uniform sample of all so far.
    const auto lots = at::cat({lots_, at::rand({rows.size(0)}, *generator_, at::kDouble)});
    const auto drawn = lots.argsort().slice(0, 0, kSampledRows);
    lots_ = lots.index_select(0, drawn);
    survey.sample = at::cat({survey.sample, rows}).index_select(0, drawn);

    // Far rows share the lowest p-value, and their energies order them.
    const auto all_p_values = at::cat({survey.p_values, p_values});
    const auto energies = at::cat({energies_, model_->energy(rows)});
    const auto by_energy = energies.argsort(/*stable=*/true, 0, /*descending=*/true);
    const auto ranks =
        all_p_values.clamp_min(1e-3).index_select(0, by_energy).argsort(/*stable=*/true);
    const auto kept = by_energy.index_select(0, ranks.slice(0, 0, kStrangestRows));
    std::vector<std::string> places;
    for (const auto& index : kept.unbind()) {
      const auto i = index.item<std::int64_t>();
      places.push_back(i < std::ssize(survey.places) ? survey.places[i]
                                                     : place(i - std::ssize(survey.places)));
    }
    survey.places = std::move(places);
    survey.strangest = at::cat({survey.strangest, rows}).index_select(0, kept);
    survey.p_values = all_p_values.index_select(0, kept);
    energies_ = energies.index_select(0, kept);
  }

  Survey survey;

 private:
  const Model* model_;
  Generator* generator_;
  Tensor lots_;
  Tensor energies_;
};

}  // namespace

Survey survey_rows(const Model& model, const Options& options, Generator& generator) {
  Surveyor surveyor(model, generator);
  if (options.data.empty()) {
    surveyor.add(model.held_out_rows(),
                 [](std::int64_t row) { return fmt::format("held-out {}", row + 1); });
    return surveyor.survey;
  }
  io::RowReader reader(options.data, model.columns(), options.format);
  while (const auto block = reader.next()) {
    surveyor.add(block->rows, [&](std::int64_t row) { return reader.place(row); });
    if (options.on_rows) options.on_rows(surveyor.survey.rows);
  }
  return surveyor.survey;
}

}  // namespace ergon::report
