#include "core/text/names.hpp"
#include "inverse/operators.hpp"
#include "io/cells/cells.hpp"
#include "io/images/images.hpp"
#include "train/solve_job.hpp"

namespace ergon::cli {
namespace {

namespace fs = std::filesystem;

class SolveCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The prior's model file; or tv or tikhonov, for images");
    arguments.input(
        "observed", job_.observed,
        "An image or an array; for a table's model, a table with a row for each problem");
    arguments.output("-o,--output", job_.output,
                     "The estimate: .png, .jpg, .tif or .npy, or a table");
    arguments.add({"operator", &operator_,
                   "identity, mask:FILE, blur:FILE, blur:SIGMA, downsample:K, fourier:MASK, "
                   "radon:VIEWS, matrix:FILE or "
                   "script:FILE.pt"});
    arguments.add({"noise", &job_.noise,
                   "The noise's standard deviation, in the data's units (images run from 0 to 1); "
                   "or a file with one for each value; or for counts, poisson:PEAK"});
    arguments.input("--covariance", job_.covariance,
                    "A file with the noise's covariance, in place of --noise", /*required=*/false);
    arguments.add(Option("boundary", &boundary_, "What a blur sees past the edges",
                         "open for an image, which solves for that too, and reflect for rows")
                      .among(boundary_names()));
    arguments.add({"shape", &job_.problem.shape,
                   "The unknown image's H,W or C,H,W, where the operator does not imply it"});
    arguments.add_from(job_.options, {"prior_weight", "method", "steps"});
    arguments.input("--clean", job_.clean, "The true image, to print the PSNR", /*required=*/false);
    arguments.output("--report", job_.report, "Write an HTML page on an image's solution",
                     /*required=*/false);
    arguments.config();
    arguments.group("Posterior");
    arguments.add_from(job_.options, {"posterior", "sampler", "draws", "level", "seed"});
    arguments.output("--draws-file", job_.draws, "Write the draws as .npy", /*required=*/false);
    arguments.text_format(job_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    if (job_.noise.empty() == job_.covariance.empty())
      throw bad_input(
          "solve needs the noise. Pass --noise SIGMA or --covariance FILE, but not both.");
    if (!job_.options.posterior)
      arguments.refuse({"--sampler", "--draws", "--level", "--draws-file"}, "needs --posterior");
    if (!job_.draws.empty() && !io::is_npy_name(job_.draws))
      throw bad_input("--draws-file needs a name that ends in .npy.");
    job_.options.progress = console.callback();

    const bool is_fixed = (model_ == "tv" || model_ == "tikhonov") && !fs::is_regular_file(model_);
    const auto loaded = is_fixed ? ImagePrior::fixed(model_.string()) : load_model(model_);
    if (std::holds_alternative<Tagger>(loaded))
      throw bad_input("{}, and solve needs a continuous model.", what_it_is(loaded));
    const auto* model = std::get_if<Model>(&loaded);
    if (model != nullptr)
      arguments.refuse({"--clean", "--report"}, "is for images, but " + what_it_is(loaded));
    const OperatorSpec spec(operator_, boundary_,
                            model != nullptr ? model->columns() : std::vector<std::string>());
    console.notice(spec.notices);
    job_.problem.forward = spec.forward;
    for (const auto& written : {job_.output, job_.report, job_.draws})
      job_.protect_inputs(spec, written);

    Console::catch_interrupts();
    const auto solved = model != nullptr
                            ? solve_rows(job_, *model, spec, console)
                            : solve_image(job_, std::get<ImagePrior>(loaded), spec, console);
    console.notice(solved.solution.notices);
    return outcome_of(solved);
  }

 private:
  [[nodiscard]] Outcome outcome_of(const Solved& solved) const {
    const auto& solution = solved.solution;
    auto json = solved.json;
    json.update({{"output", job_.output.string()},
                 {"prior_weight", solution.prior_weight},
                 {"steps", solution.steps},
                 {"stop_reason", solution.stop_reason},
                 {"objective", solution.objective},
                 {"misfit", solution.misfit}});
    if (job_.options.posterior) json["chains"] = solution.chains;
    return {
        .text = fmt::format("{}Wrote {}{}\n", report::as_lines(solved.lines), job_.output.string(),
                            json.contains("std") ? ", and beside it _std, _low and _high" : ""),
        .json = json,
        .interrupted = solution.stop_reason == StopReason::interrupted};
  }

  fs::path model_;
  std::string operator_ = "identity";
  std::optional<std::string> boundary_;
  SolveJob job_;
};

}  // namespace

void SolveJob::read_noise(const std::vector<std::string>& columns) {
  if (constexpr std::string_view kPoisson = "poisson";
      lower_case(noise.substr(0, noise.find(':'))) == kPoisson) {
    problem.peak = io::parse_number(noise.substr(std::min(kPoisson.size() + 1, noise.size())), {});
    if (!problem.peak)
      throw bad_input("--noise poisson:PEAK needs the mean count for white, as in poisson:30.");
    return;
  }
  problem.noise = io::parse_number(noise, {});
  if (problem.noise) return;
  if (!noise.empty() && !fs::exists(noise))
    throw bad_input("--noise {} is neither a number, with a decimal point, nor a file.",
                    in_quotes(noise));
  auto array = io::read_array(noise.empty() ? covariance : fs::path(noise));
  array.align(columns, /*is_square=*/noise.empty());
  (noise.empty() ? problem.covariance : problem.deviations) = array.as_numbers();
}

void SolveJob::protect_inputs(const OperatorSpec& spec, const fs::path& written) const {
  for (const auto& input : {spec.file, fs::path(noise), observed, clean, covariance})
    require_apart(input, written);
}

std::unique_ptr<Command> make_solve_command() { return std::make_unique<SolveCommand>(); }

}  // namespace ergon::cli
