#include "io/columns.hpp"
#include "io/images/images.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "train/solve_job.hpp"

namespace ergon::cli {
namespace {

Table read_rows(const SolveJob& job, const Model& model, const OperatorSpec& spec) {
  if (io::holds_images(job.observed))
    throw bad_input("{} is images, but the model is of a table's rows.", job.observed.string());
  if (!io::is_npy_name(job.observed) && !spec.keeps_columns())
    return read_table(job.observed, {.format = job.format});
  // A model that is no prior is refused here, before its columns are read as numbers.
  const auto one = model.sample(1);
  Table table{.columns = model.columns(), .rows = {}, .notices = {}};
  if (io::is_npy_name(job.observed)) {
    table.rows = io::read_array(job.observed, job.format).as_numbers();
    // A vector is one observation, unless an observation is one number.
    if (table.rows.dim() == 1)
      table.rows =
          table.rows.unsqueeze((spec.forward ? spec.forward(one) : one).numel() == 1 ? 1 : 0);
    return table;
  }
  io::RowReader reader({.path = job.observed}, model.columns(), job.format);
  std::vector<Tensor> blocks;
  while (const auto block = reader.next()) blocks.push_back(block->rows);
  return {.columns = model.columns(), .rows = at::cat(blocks), .notices = reader.notices()};
}

}  // namespace

Solved solve_rows(SolveJob job, const Model& model, const OperatorSpec& spec, Console& console) {
  io::require_table_name(job.output);
  const auto table = read_rows(job, model, spec);
  console.notice(table.notices);
  job.read_noise(table.columns);
  job.problem.observed = spec.measured(table.rows);
  Solved solved{.solution = solve(model, job.problem, job.options)};
  const auto& solution = solved.solution;
  solved.lines = report::findings(solution);
  solved.json["rows"] = solution.estimate.size(0);

  auto columns = model.columns();
  std::vector parts{solution.estimate};
  for (const auto& [part, member] : kSpreads) {
    if (!job.options.posterior) break;
    for (const auto& name : model.columns())
      columns.push_back(io::unused_name(fmt::format("{}_{}", name, part), columns));
    parts.push_back(solution.*member);
  }
  write_table(job.output, columns, at::cat(parts, 1));
  if (!job.draws.empty()) io::write_npy(job.draws, solution.draws);
  return solved;
}

}  // namespace ergon::cli
