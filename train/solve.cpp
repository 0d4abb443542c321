#include "core/errors.hpp"
#include "core/files.hpp"
#include "inference/minimiser.hpp"
#include "inverse/operators.hpp"
#include "io/columns.hpp"
#include "io/images.hpp"
#include "io/table_reader.hpp"
#include "report/image_report.hpp"
#include "sampling/sampler.hpp"
#include "store/model_file.hpp"
#include "store/summary_json.hpp"
#include "train/command.hpp"
#include "train/operator_spec.hpp"

namespace ergon::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSpreads{std::pair("std", &Solution::deviation),
                              std::pair("low", &Solution::low), std::pair("high", &Solution::high)};

class SolveCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The prior's model file; or tv or tikhonov, for images");
    arguments.input(
        "observed", observed_,
        "An image or an array; for a table's model, a table with a row for each problem");
    arguments.output("-o,--output", output_, "The estimate: .png, .jpg or .npy, or a table");
    arguments.option(
        "--operator", operator_,
        "identity, mask:FILE, blur:FILE, blur:SIGMA, downsample:K, matrix:FILE or script:FILE.pt");
    arguments.option("--noise", noise_,
                     "The noise's standard deviation, in the data's units (images run from 0 to "
                     "1); or a file with one for each value");
    arguments.input("--covariance", covariance_,
                    "A file with the noise's covariance, in place of --noise", /*required=*/false);
    arguments.choice("--boundary", boundary_, boundary_names(), "What a blur sees past the edges");
    arguments.option("--shape", problem_.shape,
                     "The unknown image's H,W or C,H,W, where the operator does not imply it");
    arguments.option(
        "--weight", options_.weight,
        "Of the prior; by default 1, or for an image's MAP the one fitted for the noise");
    arguments.choice("--method", options_.method, {"lbfgs", "gradient"}, "How to find the MAP");
    arguments.option("--steps", steps_, "The most iterations for the MAP; by default 2000");
    arguments.input("--clean", clean_, "The true image, to print the PSNR", /*required=*/false);
    arguments.output("--report", report_, "Write an HTML page on an image's solution",
                     /*required=*/false);
    arguments.config();
    arguments.group("Posterior");
    arguments.flag("--posterior", options_.posterior,
                   "Sample, and write the mean, the standard deviation and an interval");
    arguments.choice("--sampler", options_.sampler, sampler_names(),
                     "By default hmc for rows, and underdamped for images");
    arguments.option("--draws", options_.draws,
                     "For each chain; by default 100 for rows, and 40 for images");
    arguments.option("--level", options_.level, "The probability that an interval holds");
    arguments.output("--samples", samples_, "Write the draws as .npy", /*required=*/false);
    arguments.seed(options_.seed);
    arguments.text_format(format_);
  }

  Outcome run(Console& console) override {
    if (noise_.empty() == covariance_.empty())
      throw bad_input(
          "solve needs the noise. Pass --noise SIGMA or --covariance FILE, but not both.");
    if (!samples_.empty() && (!options_.posterior || !io::is_npy_name(samples_)))
      throw bad_input("--samples needs --posterior, and a name that ends in .npy.");
    options_.steps = steps_.value_or(options_.steps);
    options_.progress = [&](const Progress& progress) { return console.show(progress); };

    const bool is_fixed = (model_ == "tv" || model_ == "tikhonov") && !fs::is_regular_file(model_);
    const auto model = is_fixed ? ImagePrior::fixed(model_.string()) : load_model(model_);
    if (std::holds_alternative<Tagger>(model))
      throw bad_input("{} is a chain CRF, and solve needs a continuous model.", model_.string());
    const auto* prior = std::get_if<ImagePrior>(&model);
    const auto columns =
        prior != nullptr ? std::vector<std::string>() : std::get<Model>(model).columns();
    const OperatorSpec spec(operator_, boundary_, columns);
    for (const auto& notice : spec.notices) console.notice(notice);
    problem_.forward = spec.forward;
    protect_inputs(spec, prior != nullptr);
    Console::catch_interrupts();
    const auto solution = prior != nullptr ? solve_image(*prior, spec, console)
                                           : solve_rows(std::get<Model>(model), spec, console);
    for (const auto& notice : solution.notices) console.notice(notice);
    return outcome_of(solution);
  }

 private:
  /// Never JPEG, which would lose a small deviation.
  [[nodiscard]] fs::path beside_output(std::string_view part) const {
    return fs::path(output_).replace_filename(fmt::format(
        "{}_{}.{}", output_.stem().string(), part, io::is_npy_name(output_) ? "npy" : "png"));
  }

  /// `columns` are the observation's, if it has names.
  void read_noise(const std::vector<std::string>& columns) {
    problem_.noise = io::parse_number(noise_, {});
    if (problem_.noise) return;
    if (!noise_.empty() && !fs::exists(noise_))
      throw bad_input("--noise {} is neither a number, with a decimal point, nor a file.",
                      in_quotes(noise_));
    auto array = io::read_array(noise_.empty() ? covariance_ : fs::path(noise_));
    array.align(columns, /*is_square=*/noise_.empty());
    (noise_.empty() ? problem_.covariance : problem_.deviations) = array.as_numbers();
  }

  /// For the files that the arguments name only indirectly.
  void protect_inputs(const OperatorSpec& spec, bool is_image) const {
    std::vector outputs{output_, report_, samples_};
    for (const auto& [part, member] : kSpreads) {
      if (is_image && options_.posterior)
        require_writable(outputs.emplace_back(beside_output(part)));
    }
    for (const auto& output : outputs) {
      for (const auto& input : {spec.file, fs::path(noise_), observed_, clean_, covariance_}) {
        require_apart(input, output);
      }
    }
  }

  [[nodiscard]] static Tensor image_in(const io::Array& array, const fs::path& path) {
    auto image = io::as_image(array.as_intensities());
    if (!image.defined())
      throw bad_input("{} is {}, and not one image: (H, W), (H, W, 3) or (3, H, W).", path.string(),
                      c10::str(array.values.sizes()));
    return image;
  }

  Solution solve_image(const ImagePrior& prior, const OperatorSpec& spec, Console& console) {
    io::require_image_name(output_);
    read_noise({});
    const auto array = io::read_array(observed_, format_);
    const bool is_image =
        spec.gives_images() || array.is_picture || io::as_image(array.values).defined();
    auto observed = is_image ? io::as_image(array.values) : array.values;
    if (spec.gives_images() || array.is_picture) observed = image_in(array, observed_);
    if (spec.gives_images() && scalar(observed.nan_to_num(0).max()) <= io::kDarkImage)
      console.notice(io::kDarkNotice);
    problem_.observed = spec.measured(observed);
    if (problem_.shape.empty()) problem_.shape = spec.unknown_shape(observed);
    if (problem_.deviations.defined() && is_image && io::as_image(problem_.deviations).defined())
      problem_.deviations =
          io::as_image(problem_.deviations)
              .repeat({problem_.deviations.dim() == 2 ? observed.size(0) : 1, 1, 1});
    auto clean = clean_.empty() ? Tensor() : image_in(io::read_array(clean_), clean_);
    if (clean.defined() && problem_.shape.size() == 3 && problem_.shape[0] == 3)
      clean = clean.expand({3, -1, -1});
    if (clean.defined() && problem_.shape.size() >= 2 &&
        !std::ranges::equal(
            clean.sizes().slice(3 - std::min<std::size_t>(3, problem_.shape.size())),
            problem_.shape))
      throw bad_input("the clean image is {}, but the unknown is {}.", c10::str(clean.sizes()),
                      c10::str(at::IntArrayRef(problem_.shape)));

    auto solution = solve(prior, problem_, options_);
    lines_ = report::findings(solution);
    if (clean.defined()) compare(solution.estimate, clean);
    write_images(solution, array);
    if (report_.empty()) return solution;
    std::vector<std::pair<std::string, Tensor>> pictures;
    if (clean.defined()) pictures.emplace_back("The clean image", clean);
    if (is_image && observed.size(2) > 1)
      pictures.emplace_back("The observation", problem_.observed);
    write_file(report_,
               report::render(prior, solution, pictures, lines_, output_.filename().string()));
    return solution;
  }

  void compare(const Tensor& estimate, const Tensor& clean) {
    if (scalar(clean.max()) > 2)
      throw bad_input("the clean image has values up to {:g}, but images run from 0 to 1.",
                      scalar(clean.max()));
    extra_["psnr"] = psnr(estimate, clean);
    auto line = fmt::format("{:.2f} dB", psnr(estimate, clean));
    if (!problem_.forward && !problem_.observed.isnan().any().item<bool>())
      line += fmt::format(", from {:.2f}", psnr(problem_.observed, clean));
    lines_.emplace_back("PSNR", line);
  }

  /// An array comes back with its axes as they were.
  void write_images(const Solution& solution, const io::Array& like) {
    const bool is_first = like.values.dim() == 3 && !io::has_channels_last(like.values);
    const auto write = [&](const fs::path& path, const Tensor& image, bool sixteen_bits) {
      is_first&& io::is_npy_name(path) ? io::write_npy(path, image)
                                       : write_image(path, image, sixteen_bits);
    };
    write(output_, solution.estimate, like.values.scalar_type() == at::kUInt16);
    if (!options_.posterior) return;
    for (const auto& [part, member] : kSpreads) {
      write(beside_output(part), solution.*member, /*sixteen_bits=*/true);
      extra_[part] = beside_output(part).string();
    }
    if (!samples_.empty())
      io::write_npy(samples_,
                    is_first ? solution.draws : solution.draws.permute({0, 2, 3, 1}).squeeze(3));
  }

  Table read_rows(const Model& model, const OperatorSpec& spec) const {
    if (io::holds_images(observed_))
      throw bad_input("{} is images, but {} is a model of a table's rows.", observed_.string(),
                      model_.string());
    if (!io::is_npy_name(observed_) && !spec.keeps_columns())
      return read_table(observed_, {.format = format_});
    Table table{.columns = model.columns(), .rows = {}, .notices = {}};
    if (io::is_npy_name(observed_)) {
      table.rows = io::read_array(observed_).as_numbers();
      // A vector is one observation, unless an observation is one number.
      const auto one = model.sample(1);
      if (table.rows.dim() == 1)
        table.rows =
            table.rows.unsqueeze((spec.forward ? spec.forward(one) : one).numel() == 1 ? 1 : 0);
      return table;
    }
    io::RowReader reader(observed_, model.columns(), format_);
    std::vector<Tensor> blocks;
    while (const auto block = reader.next()) blocks.push_back(block->rows);
    return {.columns = model.columns(), .rows = at::cat(blocks), .notices = reader.notices()};
  }

  Solution solve_rows(const Model& model, const OperatorSpec& spec, Console& console) {
    if (!clean_.empty() || !report_.empty())
      throw bad_input("--clean and --report are for images, and {} is a model of a table's rows.",
                      model_.string());
    const auto table = read_rows(model, spec);
    for (const auto& notice : table.notices) console.notice(notice);
    read_noise(table.columns);
    problem_.observed = spec.measured(table.rows);
    auto solution = solve(model, problem_, options_);
    lines_ = report::findings(solution);
    extra_["rows"] = solution.estimate.size(0);

    auto columns = model.columns();
    std::vector parts{solution.estimate};
    for (const auto& [part, member] : kSpreads) {
      if (!options_.posterior) break;
      for (const auto& name : model.columns())
        columns.push_back(io::unused_name(fmt::format("{}_{}", name, part), columns));
      parts.push_back(solution.*member);
    }
    write_table(output_, columns, at::cat(parts, 1));
    if (!samples_.empty()) io::write_npy(samples_, solution.draws);
    return solution;
  }

  [[nodiscard]] Outcome outcome_of(const Solution& solution) const {
    Outcome outcome{
        .text = {}, .json = extra_, .interrupted = solution.stop_reason == StopReason::interrupted};
    for (const auto& [topic, finding] : lines_)
      outcome.text += fmt::format("{:<13}{}\n", topic, finding);
    outcome.text +=
        fmt::format("Wrote {}{}\n", output_.string(),
                    extra_.contains("std") ? ", and beside it _std, _low and _high" : "");
    outcome.json.update({{"output", output_.string()},
                         {"weight", solution.weight},
                         {"steps", solution.steps},
                         {"stop_reason", solution.stop_reason},
                         {"objective", solution.objective},
                         {"misfit", solution.misfit},
                         {"notices", solution.notices}});
    if (options_.posterior) outcome.json.update(nlohmann::json(solution.chains));
    return outcome;
  }

  fs::path model_;
  fs::path observed_;
  fs::path output_;
  fs::path covariance_;
  fs::path clean_;
  fs::path report_;
  fs::path samples_;
  std::string operator_ = "identity";
  std::string noise_;
  std::string boundary_ = boundary_names()[0];
  std::optional<std::int64_t> steps_;
  TextFormat format_;
  InverseProblem problem_;
  SolveOptions options_;
  std::vector<report::Finding> lines_;
  nlohmann::json extra_ = nlohmann::json::object();
};

}  // namespace

std::unique_ptr<Command> make_solve_command() { return std::make_unique<SolveCommand>(); }

}  // namespace ergon::cli
