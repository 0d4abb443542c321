#include "io/graph_tables.hpp"

#include <arrow/record_batch.h>
#include <numeric>
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "graphical/exact/graphical_model.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/table_writer.hpp"
#include "rows/model.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kBlockRows = 1 << 14;

/// Writes rows of levels with two more columns, which make way for the model's own names.
class Listing {
 public:
  Listing(const std::filesystem::path& path, const Model& model,
          std::initializer_list<std::string> added)
      : writer_(open_writer(path)), columns_(model.columns()), levels_(model.levels()) {
    for (const auto& name : added) columns_.push_back(unused_name(name, columns_));
  }

  void write(const Tensor& rows, const Tensor& first, const Tensor& second) {
    writer_->write(
        *to_batch(columns_, at::cat({rows, first.unsqueeze(1), second.unsqueeze(1)}, 1), levels_));
  }

  void commit() { writer_->commit(); }

 private:
  std::unique_ptr<TableWriter> writer_;
  std::vector<std::string> columns_;
  Levels levels_;
};

/// The factor's combinations from `first` on, as rows with every other cell missing.
Tensor combinations(const graphs::Factor& factor, std::size_t first, std::int64_t width) {
  const auto count =
      std::min<std::int64_t>(kBlockRows, static_cast<std::int64_t>(factor.size - first));
  auto rows = at::full({count, width}, NAN, at::kDouble);
  for (std::int64_t i = 0; i < count; ++i)
    factor.assign(first + i, rows.mutable_data_ptr<double>() + i * width);
  return rows;
}

Tensor part_of(std::span<const double> values, std::size_t first, const Tensor& rows) {
  return at::tensor(at::ArrayRef(&values[first], rows.size(0)));
}

}  // namespace

void require_listable(const Levels& levels) {
  double cells = 1;
  for (const auto& some : levels) cells *= static_cast<double>(some.size());
  if (cells == 0)
    throw bad_input("only a model whose columns are all categorical has a fitted table.");
  if (cells > kMostTableCells)
    throw bad_input(
        "the fitted table would have {:.3g} rows, and the limit is {}. Pass `margins` instead.",
        cells, kMostTableCells);
}

void write_fitted(const std::filesystem::path& path, const Model& model, const Table& data) {
  require_listable(model.levels());
  const graphs::Variables variables{.names = model.columns(), .levels = model.levels()};
  const auto weights =
      data.weights.defined() ? data.weights : at::ones({data.rows.size(0)}, at::kDouble);
  const auto observed = graphs::full_table(variables, {.values = values_of(data.rows),
                                                       .width = variables.names.size(),
                                                       .weights = values_of(weights)});
  const double total = std::reduce(observed.begin(), observed.end());
  const auto whole = variables.joint();

  Listing listing(path, model, {"observed", "fitted"});
  for (std::size_t first = 0; first < whole.size; first += kBlockRows) {
    const auto rows = combinations(whole, first, data.rows.size(1));
    listing.write(rows, part_of(observed, first, rows), total * model.log_prob(rows).exp());
  }
  listing.commit();
}

void write_margins(const std::filesystem::path& path, const Model& model) {
  const auto margins = model.stored().to<Joint>("list marginals").margins();
  if (margins.empty()) throw bad_input("only categorical columns have marginals to list.");
  const auto sizes = graphs::Variables{.names = model.columns(), .levels = model.levels()}.sizes();
  Listing listing(path, model, {"data", "model"});
  for (const auto& [columns, data, fitted] : margins) {
    for (std::size_t first = 0; first < data.size(); first += kBlockRows) {
      const auto rows = combinations(graphs::make_factor(sizes, columns), first, std::ssize(sizes));
      listing.write(rows, part_of(data, first, rows), part_of(fitted, first, rows));
    }
  }

  listing.commit();
}

}  // namespace ergon::io
