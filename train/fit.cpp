#include "ergon/fit.hpp"

#include "graphical/notation/bif.hpp"
#include "graphical/notation/cliques.hpp"
#include "io/cells/levels.hpp"
#include "io/graph_tables.hpp"
#include "io/stream.hpp"
#include "io/table_writer.hpp"
#include "services/load.hpp"
#include "train/fit_outcome.hpp"

namespace ergon::cli {
namespace {

namespace fs = std::filesystem;

bool is_bif(const fs::path& path) {
  const auto name = lower_case(path.string());
  return name.ends_with(".bif") || name.ends_with(".bif.gz");
}

/// Gives each column the levels that its node declares, which may be more than the data has.
void adopt_levels(Table& table, const notation::Network& network) {
  for (std::size_t j = 0; j < network.size(); ++j) {
    const auto& declared = network[j].levels;
    if (declared.empty()) continue;
    if (const auto marker = std::ranges::find_if(declared, io::is_missing);
        marker != declared.end())
      throw bad_input(
          "the node {} has the level {}, which a table cannot tell from a missing cell. Rename the "
          "level.",
          in_quotes(table.columns[j]), in_quotes(*marker));
    std::vector<double> places;
    for (const auto& level : table.levels[j]) {
      const auto place = io::find_level(declared, level);
      if (!place) {
        throw bad_input("the column {} has the level {}, but the BIF file declares only {}.",
                        in_quotes(table.columns[j]), in_quotes(level), list_names(declared));
      }
      places.push_back(static_cast<double>(*place));
    }
    const auto cells = values_of(table.rows);
    for (auto i = j; i < cells.size(); i += network.size()) {
      if (!std::isnan(cells[i])) cells[i] = places[static_cast<std::size_t>(cells[i])];
    }
    table.levels[j] = declared;
  }
}

class FitCommand final : public Command {
 public:
  explicit FitCommand(std::string_view family) { options_.family = family; }

  void declare(Arguments& arguments) override {
    const auto& family = options_.family;
    arguments.input("data", data_,
                    family == "network"
                        ? "The table; or a .bif file, to take its tables as they are"
                        : "The table: CSV, TSV, .xlsx, Parquet or .npy; - is standard input");
    arguments.output("-o,--output", output_, "The model file to write");
    if (family == "network") {
      declare_network(arguments);
    } else {
      arguments.add_from(reading_, {"columns"});
    }
    arguments.add_from(reading_, {"ignore", "weights"});
    arguments.add_from(options_, {"estimate"});
    if (family == "mrf") arguments.add_from(options_, {"cliques", "method", "steps"});
    if (family == "categorical" || family == "mrf") {
      reading_.kinds = ColumnKinds::categorical;
      arguments.add(
          {"categorical", &reading_.categorical, "Columns to keep, though they look like names"});
    }
    if (reading_.kinds != ColumnKinds::continuous) {
      arguments.output("--fitted", fitted_, "Write the full table, observed and fitted",
                       /*required=*/false);
      arguments.output("--margins", margins_,
                       "Write each term's margin, in the data and in the model",
                       /*required=*/false);
    }
    arguments.config();
    arguments.add_from(options_, {"seed"});
    declare_prior(arguments);
    arguments.text_format(reading_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    for (const auto& path : {fitted_, margins_}) io::require_table_name(path);
    if (options_.family == "network" && is_bif(data_)) return import_bif(arguments);
    const auto table = read();
    console.notice(table.notices);
    if (!fitted_.empty()) io::require_listable(table.levels);
    if (!bif_.empty() && std::ranges::any_of(table.levels, &std::vector<std::string>::empty))
      throw bad_input("BIF holds only networks whose nodes are all categorical. Leave --bif out.");

    clock_.end_reading();
    options_.columns = table.columns;
    options_.levels = table.levels;
    options_.forms = table.forms;
    options_.progress = console.callback();
    Console::catch_interrupts();
    const auto model = fit(table.rows, table.weights, options_).model;
    auto outcome = write(model);
    if (!fitted_.empty()) io::write_fitted(fitted_, model, table);

    return outcome;
  }

 private:
  void declare_network(Arguments& arguments) {
    reading_.kinds = ColumnKinds::either;
    arguments.input("--graph", graph_,
                    "A model string such as [A][B|A][C|A:B], or a file with one, or a BIF file",
                    /*required=*/false);
    arguments.add_from(reading_, {"categorical", "continuous"});
    arguments.output("--bif", bif_, "Also write the network as BIF", /*required=*/false);
  }

  void declare_prior(Arguments& arguments) {
    const auto& family = options_.family;
    arguments.group("Prior");
    if (family == "mrf") arguments.add_from(options_, {"prior.variance"});
    if (family == "categorical" || family == "network")
      arguments.add_from(options_, {"prior.dirichlet"});
    if (reading_.kinds != ColumnKinds::categorical)
      arguments.add_from(
          options_, {"prior.mean", "prior.count", family == "gaussian" ? "prior.df" : "prior.shape",
                     "prior.scale"});
  }

  [[nodiscard]] notation::Network read_graph() const {
    const auto given = graph_.string();
    if (given.empty())
      throw bad_input("a network needs its graph. Pass --graph '[A][B|A]', or a BIF file.");
    if (trim(given).starts_with('[')) return notation::parse_model_string(given);
    if (!fs::exists(graph_) && given != "-")
      throw bad_input("--graph {} is neither a file nor a model string such as [A][B|A][C|A:B].",
                      in_quotes(given));
    const auto text = io::read_text(graph_);
    return trim(text).starts_with('[') ? notation::parse_model_string(text)
                                       : notation::parse_bif(text, given);
  }

  Table read() {
    if (options_.cliques && reading_.columns.empty())
      reading_.columns = notation::columns_in_cliques(*options_.cliques);
    if (options_.family != "network") return read_table(data_, reading_);

    const auto network = read_graph();
    options_.graph = notation::to_model_string(network);
    reading_.columns = notation::names_of(network);
    if (!network[0].levels.empty()) reading_.categorical = reading_.columns;
    auto table = read_table(data_, reading_);
    if (table.columns.size() < network.size())
      throw bad_input("--ignore names a node of the graph. Take it out of one of them.");
    adopt_levels(table, network);
    return table;
  }

  Outcome import_bif(const Arguments& arguments) {
    arguments.refuse({"--graph", "--fitted", "--estimate", "--weights", "--ignore", "--categorical",
                      "--continuous", "Prior", "Reading"},
                     fmt::format("is for data, but {} is a network, so there is nothing to fit. "
                                 "Give a table, and the BIF file as --graph",
                                 data_.string()));
    const auto model = from_bif(io::read_text(data_), data_.string());
    clock_.end_reading();
    return write(model);
  }

  [[nodiscard]] Outcome write(const Model& model) const {
    auto outcome = save_fit(model, output_, clock_);
    if (!bif_.empty()) write_file(bif_, to_bif(model));
    if (!margins_.empty()) io::write_margins(margins_, model);
    return outcome;
  }

  fs::path data_;
  fs::path output_;
  fs::path graph_;
  fs::path bif_;
  fs::path fitted_;
  fs::path margins_;
  ReadOptions reading_;
  FitOptions options_;
  FitClock clock_;
};

}  // namespace

std::unique_ptr<Command> make_fit_command(std::string_view family) {
  return std::make_unique<FitCommand>(family);
}

}  // namespace ergon::cli
