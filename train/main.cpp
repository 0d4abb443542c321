#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <list>

#include "core/catalogue.hpp"
#include "core/cores.hpp"
#include "train/command.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {
namespace {

enum ExitStatus : std::uint8_t {
  kSuccess = 0,
  kRunFailed = 1,
  kBadInput = 2,
  kInterrupted = 130,
  kPipeClosed = 141
};

volatile std::sig_atomic_t pipe_is_closed = 0;

struct CommandKind {
  const char* name;
  const char* summary;
  const char* example;  ///< What follows the name.
  std::unique_ptr<Command> (*make)();
};

constexpr std::array kCommands{
    CommandKind{.name = "train",
                .summary = "Fit a density or a predictor to a table, or a prior to images",
                .example = "sensors.csv -o sensors.pt",
                .make = make_train_command},
    CommandKind{.name = "eval",
                .summary = "Score rows, images or sequences with a model",
                .example = "sensors.pt today.csv -o rows.csv",
                .make = make_eval_command},
    CommandKind{.name = "predict",
                .summary = "Give a target's estimate and interval, or its levels' probabilities",
                .example = "price.pt listed.csv -o prices.csv",
                .make = make_predict_command},
    CommandKind{.name = "sample",
                .summary = "Draw rows or images from a model",
                .example = "sensors.pt -n 100 -o draws.csv --given temperature=60",
                .make = make_sample_command},
    CommandKind{.name = "impute",
                .summary = "Fill a table's missing cells",
                .example = "sensors.pt today.csv -o filled.csv",
                .make = make_impute_command},
    CommandKind{.name = "solve",
                .summary = "Recover an image or rows from a noisy measurement",
                .example = "prior.pt noisy.png --noise 0.1 -o clean.png",
                .make = make_solve_command},
    CommandKind{.name = "tag",
                .summary = "Give a CRF's best labels",
                .example = "tagger.pt new.txt -o tags.txt",
                .make = make_tag_command},
    CommandKind{.name = "report",
                .summary = "Write an HTML report on a model",
                .example = "sensors.pt today.csv -o report.html",
                .make = make_report_command},
    CommandKind{.name = "export",
                .summary = "Write a model as a C or C++ header with no dependency, or as ONNX",
                .example = "sensors.pt -o sensors.hpp --namespace sensors",
                .make = make_export_command},
    CommandKind{.name = "info",
                .summary = "Describe a model",
                .example = "sensors.pt",
                .make = make_info_command},
    CommandKind{.name = "toy",
                .summary = "Generate example data with a known density",
                .example = "rings -n 5000 -o rings.csv",
                .make = make_toy_command},
};

constexpr std::array kFamilies{
    CommandKind{.name = "normal",
                .summary = "A mean and a variance for each column",
                .example = "sensors.csv -o normal.pt",
                .make = [] { return make_fit_command("normal"); }},
    CommandKind{.name = "gaussian",
                .summary = "A mean vector and a covariance matrix",
                .example = "sensors.csv -o gaussian.pt",
                .make = [] { return make_fit_command("gaussian"); }},
    CommandKind{.name = "categorical",
                .summary = "A probability for each level of each column",
                .example = "survey.csv -o survey.pt",
                .make = [] { return make_fit_command("categorical"); }},
    CommandKind{.name = "network",
                .summary = "A Bayesian network on a given graph",
                .example = "patients.csv --graph '[age][smoker|age]' -o clinic.pt",
                .make = [] { return make_fit_command("network"); }},
    CommandKind{.name = "mrf",
                .summary = "A Markov random field over categorical columns",
                .example = "survey.csv -o survey.pt",
                .make = [] { return make_fit_command("mrf"); }},
    CommandKind{.name = "crf",
                .summary = "A conditional random field, on sequences or a table",
                .example = "tagged.txt -o tagger.pt",
                .make = make_fit_crf_command},
};

struct CommonOptions {
  std::optional<int> threads;
  std::string device = "cpu";
  bool quiet = false;
  bool json = false;

  void declare(CLI::App& command) {
    command.option_defaults()->group("Common");
    command
        .add_option("--threads", threads,
                    "How many threads to compute on (default: the cores that it may use, up to 16)")
        ->check(CLI::Range(1, 1024));
    if (command.get_option_no_throw("--device") == nullptr)
      command.add_option("--device", device, "Where to compute: for this command, only cpu")
          ->check([](const std::string& name) {
            return name == "cpu" ? "" : "only train, eval and sample can leave the cpu";
          });
    command.add_flag("-q,--quiet", quiet, "Show no progress and no notices");
    command.add_flag("--json", json, "Print the result as one JSON object")->trigger_on_parse();
  }
};

class Program {
 public:
  Program() {
    app_.require_subcommand(0, 1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.set_version_flag("--version", "ergon " ERGON_VERSION);
    for (const auto& kind : kCommands)
      add(app_.add_subcommand(kind.name, kind.summary), kind.make(),
          fmt::format("{} {}", kind.name, kind.example));
    auto* fit = app_.add_subcommand("fit", "Fit a closed form, a network or a random field")
                    ->require_subcommand(1);
    for (const auto& kind : kFamilies)
      add(fit->add_subcommand(kind.name, kind.summary), kind.make(),
          fmt::format("fit {} {}", kind.name, kind.example));
    fit->footer("Each family's --help has its options and an example.");
    add(app_.add_subcommand("completion", "Print a script for a shell's tab completion"),
        make_completion_command(app_), "completion bash");
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      const auto entry =
          std::ranges::find_if(entries_, [](const auto& e) { return e.parser->parsed(); });
      if (entry != entries_.end()) return execute(*entry);
      std::cerr << app_.help();
      return kBadInput;
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      std::string words;
      for (const auto* app = &app_; !app->get_subcommands().empty(); words += app->get_name() + " ")
        app = app->get_subcommands()[0];
      if (words != "fit ")
        return fail(kBadInput, fmt::format("{}. See ergon {}--help.", error.what(), words));
      return fail(kBadInput, fmt::format("fit needs a family first: {}.",
                                         fmt::join(names_in(kFamilies), ", ")));
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::interrupted) return fail(kInterrupted, error.what());
      return fail(error.kind() == Error::Kind::bad_input ? kBadInput : kRunFailed, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      return fail(kBadInput, error.what());
    } catch (const c10::Error& error) {
      return fail(kRunFailed, error.what_without_backtrace());
    } catch (const std::bad_alloc&) {
      return fail(kRunFailed, "out of memory. Use fewer rows or columns.");
    } catch (const std::exception& error) {
      return fail(kRunFailed, error.what());
    }
  }

 private:
  struct Entry {
    CLI::App* parser;
    std::unique_ptr<Command> command;
    Arguments arguments;
  };

  void add(CLI::App* parser, std::unique_ptr<Command> command, const std::string& example) {
    parser->footer("Example: ergon " + example);
    auto& entry = entries_.emplace_back(parser, std::move(command), Arguments(*parser));
    entry.command->declare(entry.arguments);
    common_.declare(*parser);
  }

  int execute(const Entry& entry) const {
    entry.arguments.read_config();
    const bool piped = entry.arguments.writes_to_standard_output();
    if (piped && common_.json) {
      throw bad_input("--json and the output cannot share standard output. Write to a file.");
    }
    entry.arguments.check();
    at::set_num_threads(common_.threads ? *common_.threads : default_threads());
    Outcome outcome;
    {
      Console console(common_.quiet);
      if (const int cores = allowed_cores(); common_.threads > cores)
        console.notice(
            "too_many_threads",
            fmt::format("--threads is {0}, but this process may use only {1} core{2}, so it will "
                        "run slowly. Under "
                        "mpirun, add --map-by slot:PE={0}; under srun, --cpus-per-task={0}.",
                        at::get_num_threads(), cores, cores == 1 ? "" : "s"));
      outcome = entry.command->run(entry.arguments, console);
      add_notices(outcome.json, console.notices());
    }
    if (outcome.json.contains("verdict"))
      outcome.json["verdict"]["text"] =
          as_flags(outcome.json["verdict"]["text"].get<std::string>());
    if (outcome.json.contains("summary")) {
      for (auto& notice : outcome.json["summary"]["notices"])
        notice = as_flags(notice.get<std::string>());
    }
    leave_team();
    if (!is_first_rank()) return outcome.interrupted ? kInterrupted : kSuccess;
    if (common_.json) {
      print_json(outcome.json);
    } else if (!piped || !common_.quiet) {
      (piped ? std::cerr : std::cout) << printable(outcome.text);
    }
    if (!std::cout.flush()) throw run_failed("cannot write to standard output.");
    if (outcome.had_bad_input && !outcome.interrupted) return kBadInput;
    return outcome.interrupted ? kInterrupted : kSuccess;
  }

  static void print_json(const nlohmann::json& value) {
    std::cout << value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
  }

  [[nodiscard]] int fail(ExitStatus status, std::string_view cause) const {
    // Whoever closed it has had enough, and wants no message.
    if (pipe_is_closed != 0) return kPipeClosed;
    const auto message = as_flags(cause);
    abandon_team(status, [&] {
      std::cerr << "ergon: " << printable(message) << '\n';
      if (common_.json) print_json({{"error", message}});
      std::cout.flush();
    });
    return status;
  }

  CLI::App app_{"Trains energy-based models, and exports them to C, C++, ONNX and TorchScript.",
                "ergon"};
  CommonOptions common_;
  std::list<Entry> entries_;
};

}  // namespace
}  // namespace ergon::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only declaring can throw.
  // Each update frees and reallocates the same tensors. By default glibc hands their pages back to
  // the system in between, and faults them in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  // A limit on file size is then a write error like any other.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  // So is a closed pipe, which then leaves no temporary file behind.
  std::ignore = std::signal(SIGPIPE, [](int) { ergon::cli::pipe_is_closed = 1; });
  return ergon::cli::Program().run(argc, argv);
}
