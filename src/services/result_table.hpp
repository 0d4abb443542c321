#pragma once

#include "evaluation/watch.hpp"
#include "io/table_writer.hpp"
#include "services/column_list.hpp"
#include "services/jobs.hpp"

namespace ergon {

/// Lays out what `eval` writes for each row.
class ResultTable {
 public:
  /// The arguments must outlive this. Throws if a column to keep is missing.
  ResultTable(const Model& model, const EvaluateJob& job, const report::Watch& watch);

  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> rows(const report::Watch::Step& step) const;

 private:
  void add_scores(ColumnList& columns, const report::Watch::Step& step) const;
  void add_blame(ColumnList& columns, const report::Watch::Step& step) const;
  static void add_paging(ColumnList& columns, const report::Watch::Step& step);
  void add_rules(ColumnList& columns, const report::Watch::Step& step) const;

  /// A level's name, a date or a number.
  [[nodiscard]] std::string spell(const report::Watch::Step& step, std::int64_t row,
                                  std::size_t column, double value) const;

  const Model* model_;
  const EvaluateJob* job_;
  const report::Watch* watch_;
  std::vector<std::size_t> kept_;
  bool has_words_ = false;  // Whether a culprit's value may be a level or a date.
};

}  // namespace ergon
