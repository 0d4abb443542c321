#pragma once

#include "io/table_reader.hpp"
#include "rows/model.hpp"
#include "training/progress_reporter.hpp"

namespace ergon::report {

/// What one pass over the data keeps, in bounded memory.
struct Survey {
  std::int64_t rows = 0;
  double weight = 0;
  double surprising = 0;        ///< The weight of the rows with a p-value under 0.05.
  std::vector<Margin> margins;  ///< A graphical model's, beside these rows' own.
  Tensor sample;                ///< Rows drawn at random.
  Tensor strangest;             ///< The rows with the highest anomalies, highest first.
  Tensor anomalies;
  Tensor p_values;
  std::vector<std::string> places;
};

/// `reader` is null if there is no data.
Survey survey_rows(const Model& model, io::RowReader* reader, ProgressReporter reporter,
                   Generator& generator);

}  // namespace ergon::report
