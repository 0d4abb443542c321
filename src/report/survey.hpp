#pragma once

#include "core/tensor.hpp"
#include "report/report.hpp"

namespace ergon::report {

/// What one pass over the data keeps, in bounded memory.
struct Survey {
  std::int64_t rows = 0;
  std::int64_t surprising = 0;  ///< Rows with a p-value under 0.05.
  Tensor sample;                ///< Rows drawn at random.
  Tensor strangest;             ///< The rows with the lowest p-values, lowest first.
  Tensor p_values;
  std::vector<std::string> places;
};

Survey survey_rows(const Model& model, const Options& options, Generator& generator);

}  // namespace ergon::report
