#include "core/options.hpp"

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "ergon/io.hpp"
#include "ergon/samplers.hpp"
#include "ergon/solve.hpp"
#include "ergon/tagger.hpp"

namespace ergon {
namespace {

using fmt::format;
using fmt::to_string;
using namespace defaults;

constexpr const char* kOwn = "the potential's own";

std::vector<Job> jobs_on_rows() { return {Job::table, Job::predictor, Job::log}; }

std::string list_jobs(const std::vector<Job>& jobs) {
  constexpr std::array kNames{"a plain table", "a table with a target", "a log with a time",
                              "images"};
  std::string text;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (i > 0) text += i + 1 < jobs.size() ? ", " : " or ";
    text += kNames.at(static_cast<std::size_t>(jobs[i]));
  }
  return text;
}

void check_value(const Option& option, double value) {
  if (!option.range) return;
  const auto [low, high] = *option.range;
  if (value >= low && value <= high) return;
  auto allowed = format("from {} to {}", low, high);
  if (std::isinf(high)) allowed = std::isinf(low) ? "a number" : format("at least {}", low);
  throw bad_input("`{}` is {}, but it must be {}.", option.name, value, allowed);
}

void check_value(const Option& option, const std::string& value) {
  if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0)
    throw bad_input("`{}` is {:?}. Choose one of: {}.", option.name, value,
                    fmt::join(option.choices, ", "));
}

void check_value(const Option& option, std::chrono::duration<double> value) {
  check_value(option, value.count());
}

template <class Value>
void check_value(const Option& option, const std::optional<Value>& value) {
  if (value) check_value(option, *value);
}

template <class Value>
void check_value(const Option& option, const std::vector<Value>& values) {
  for (const auto& value : values) check_value(option, value);
}

}  // namespace

Option& Option::only_for(std::vector<Job> some) {
  jobs = std::move(some);
  help += format(". Only for {}", list_jobs(jobs));
  return *this;
}

void refuse_unused(TrainOptions options, Job job) {
  auto all = options_of(options);
  // The program takes these from its reader.
  all.insert(all.end(),
             {Option("weights", &options.weights, "").only_for({Job::table, Job::predictor}),
              Option("time", &options.time, "").only_for({Job::log}),
              Option("series", &options.series, "").only_for({Job::log}),
              Option("target", &options.targets, "").only_for({Job::predictor}),
              Option("order", &options.order, "").only_for({Job::predictor}),
              Option("group", &options.group, "").only_for({Job::predictor}),
              Option("validation", &options.validation_rows, "").only_for({Job::predictor}),
              Option("labels", &options.labels, "").only_for({Job::images}),
              Option("columns", &options.columns, "").only_for(jobs_on_rows())});
  const auto is_set = []<class Field>(const Field* field) { return *field != Field(); };
  for (const auto& option : all) {
    if (!option.jobs.empty() && std::ranges::count(option.jobs, job) == 0 &&
        std::visit(is_set, option.field))
      throw bad_input("`{}` does not work for {}. {}", option.name, list_jobs({job}),
                      job == Job::table && option.jobs == std::vector{Job::log} ? "It needs `time`."
                                                                                : "Leave it out.");
  }
}

void check_option(const Option& option) {
  std::visit([&](const auto* field) { check_value(option, *field); }, option.field);
}

Option seed_option(std::uint64_t& seed) { return {"seed", &seed, "Seeds every random choice"}; }

Option device_option(std::string& device) {
  return {"device", &device, "Where to compute: cpu, cuda or cuda:N"};
}

Option weights_option(std::string& column) {
  return {"weights", &column, "A column that says how many times each row counts"};
}

Option level_option(double& level) {
  return {"level", &level, "The probability that an interval holds"};
}

Option estimate_option(std::optional<std::string>& estimate) {
  return Option("estimate", &estimate, "What to give for each target",
                "the mean, or the mode where the mean could hardly occur")
      .among({"mean", "median", "mode"});
}

Option rate_option(std::optional<double>& rate) {
  return Option("rate", &rate,
                "The share of normal rows that may raise an alarm; a log also pages less at a "
                "lower one",
                to_string(kRate))
      .within(1e-300, 1);
}

std::vector<Option> options_of(TrainOptions& options) {
  auto& o = options;
  return {
      {"potential", &o.potential,
       "The energy's architecture, or your own TorchScript module, FILE.pt",
       format("{} for a table, {} for small images of one kind, and {} for others", kPotential,
              kWholeImagePotential, kImagePotential)},
      {"objective", &o.objective, "What to descend",
       format("{}, or map for pooled and experts", kObjective)},
      Option("noise", &o.noise,
             "That denoising and map remove, or that other objectives add to images",
             format("{}, or for images {}", kNoise, kOwn))
          .within(1e-4, 0.99),
      Option("crop", &o.crop, "The side of the squares that are cut out", kOwn)
          .only_for({Job::images}),
      Option("base", &o.base, "What the network corrects and chains jump from", kBase)
          .only_for(jobs_on_rows()),
      Option("over_base", &o.over_base, "Make your own potential a correction to the base")
          .only_for(jobs_on_rows()),
      Option("preprocess", &o.preprocess, "How columns are mapped",
             "auto; whiten for the gaussian potential; your own sees the data's units")
          .only_for({Job::table}),
      Option("hidden", &o.hidden, "The widths of the network's layers",
             to_string(fmt::join(kHidden, ",")))
          .within(2, kWidestLayer)
          .only_for(jobs_on_rows()),
      {"sampler", &o.sampler, "How chains move",
       format("{} for a table, and {} for images", kSampler, kImageSampler)},
      Option("chain_steps", &o.chain_steps, "The sampler's steps in each update: the k of CD-k")
          .within(1, 10000),
      Option("step_size", &o.step_size, "A fixed step", "all samplers but ula adapt their own")
          .within(1e-12, 1e12),
      Option("jumps", &o.jumps, "Jumps from the base in each update",
             "2 over a mixture, and else 8; none for gaussian, or for mlp with a named sampler; 15 "
             "with a target, and 5 with a time")
          .within(0, 100)
          .only_for(jobs_on_rows()),
      Option("batch", &o.batch, "Rows or crops in each update, over all ranks",
             format("{} rows", kBatch))
          .within(1, 1 << 16),
      Option("learning_rate", &o.learning_rate, "AdamW's peak rate", kOwn).within(1e-12, 1e3),
      Option("steps", &o.steps, "Exactly this many updates", "training stops by itself")
          .within(0, kMostSteps),
      Option("time_limit", &o.time_limit,
             "Seconds for the whole run; the schedule is planned to fit")
          .within(0, 1e9),
      Option("bounds", &o.bounds, "What a column cannot pass, as in share=0:1 or age=0:", "guessed")
          .only_for({Job::table, Job::predictor}),
      Option("init", &o.init,
             "A finished model to continue from, whose columns or classes are used")
          .only_for({Job::table, Job::log, Job::images}),
      {"resume", &o.resume, "Continue from OUTPUT.checkpoint, if it exists"},
      seed_option(o.seed),
      device_option(o.device),
  };
}

std::vector<Option> options_of(FitOptions& options) {
  auto& o = options;
  const bool is_gaussian = o.family == "gaussian";
  return {
      {"estimate", &o.estimate, "Maximum likelihood, the posterior's mode or its mean",
       "map if a prior is set"},
      {"labels", &o.labels, "The columns to predict"},
      {"cliques", &o.cliques,
       format("A list such as A:B,B:C:D, or pairs, chain or grid:RxC{}",
              o.family == "crf" ? ", over the labels" : ""),
       kCliques},
      o.family == "crf" ? Option("method", &o.method, "L-BFGS, or Gibbs chains",
                                 "exact, unless a table's graph is wide")
                              .among({"exact", "sml"})
                        : Option("method", &o.method,
                                 "L-BFGS, proportional fitting or Gibbs chains", "by tree width")
                              .among({"exact", "ipf", "sml"}),
      Option("steps", &o.steps, "The most iterations",
             format("{}, or {} for sml", kExactSteps, kStochasticSteps))
          .within(1, kMostSteps),
      seed_option(o.seed),
      {"prior.variance", &o.prior.variance, "Of a Gaussian prior on each effect",
       format("{} for map", kPriorVariance)},
      {"prior.dirichlet", &o.prior.dirichlet,
       "The Dirichlet prior: one value, or one for each level", "2 for map and 1 for mean"},
      {"prior.mean", &o.prior.mean, "One value, or one for each continuous column", "the data's"},
      {"prior.count", &o.prior.count, "How many rows the prior mean is worth",
       to_string(kPriorCount)},
      {"prior.df", &o.prior.df, "The inverse-Wishart's degrees of freedom", "the columns plus 2"},
      {"prior.shape", &o.prior.shape, "The inverse-gamma's shape", to_string(kPriorShape)},
      {"prior.scale", &o.prior.scale, is_gaussian ? "Its scale matrix's diagonal" : "Its scale",
       is_gaussian ? "the data's variances" : "a hundredth of the data's variance"},
  };
}

std::vector<Option> options_of(TaggerOptions& options) {
  auto& o = options;
  return {
      Option("penalty.c2", &o.penalty.c2, "The weight of the sum of squared weights")
          .within(0, 1e12),
      Option("penalty.c1", &o.penalty.c1,
             "The weight of the sum of their sizes, which sets many to zero")
          .within(0, 1e12),
      Option("method", &o.method, "L-BFGS, or Gibbs chains").among({"exact", "sml"}),
      Option("steps", &o.steps, "The most iterations", "fitting stops by itself")
          .within(1, kMostSteps),
      seed_option(o.seed),
      {"all_states", &o.all_states,
       "A feature for every attribute and label, seen together or not"},
      {"all_transitions", &o.all_transitions, "Likewise for every pair of labels"},
      Option("min_frequency", &o.min_frequency, "Leave out features whose values sum to less")
          .within(-HUGE_VAL, HUGE_VAL),
      Option("hidden", &o.hidden,
             "Add a network's state scores, with layers of these widths, such as 512,256")
          .within(2, kWidestLayer),
  };
}

std::vector<Option> options_of(SolveOptions& options) {
  auto& o = options;
  return {
      {"prior_weight", &o.prior_weight, "Of the prior's energy",
       "1, or for an image the one fitted for the noise"},
      Option("method", &o.method, "How to find the MAP").among({"lbfgs", "gradient"}),
      Option("steps", &o.steps, "The most iterations for the MAP").within(1, HUGE_VAL),
      {"posterior", &o.posterior,
       "Sample, and write the mean, the standard deviation and an interval"},
      {"sampler", &o.sampler, "How chains move",
       format("{} for rows, and {} for images", kPosteriorSampler, kImagePosteriorSampler)},
      Option("draws", &o.draws, "For each chain",
             format("{} for rows; for images {} if annealed, and else {}", kDraws, kAnnealedDraws,
                    kImageDraws))
          .within(8, 100000),
      level_option(o.level),
      seed_option(o.seed),
  };
}

std::vector<Option> options_of(SampleOptions& options) {
  auto& o = options;
  return {
      Option("draws", &o.draws, "For each chain").within(8, 1e9),
      Option("warm_up", &o.warm_up, "Transitions that tune the sampler").within(0, 1e9),
      Option("chain_steps", &o.chain_steps, "Steps in each transition").within(1, 10000),
      Option("step_size", &o.step_size, "A fixed step").within(1e-12, 1e12),
      Option("spread", &o.spread, "Of the Gaussian that tempering starts from").within(1e-12, 1e12),
  };
}

std::vector<Option> options_of(ReadOptions& options) {
  return {
      {"columns", &options.columns, "The columns to use", "all that suit, less identifiers"},
      {"ignore", &options.ignore, "Columns to leave out"},
      {"categorical", &options.categorical, "Columns to take as categorical",
       options.kinds == ColumnKinds::either ? "text, and up to 10 whole values" : ""},
      {"continuous", &options.continuous, "Columns to take as continuous"},
      weights_option(options.weights),
      {"target", &options.targets, "Columns to predict from all of the others"},
      {"order", &options.order,
       "With a target, the column that orders the rows in time, or rows or none. Later rows then "
       "validate",
       "it is found"},
      {"group", &options.group,
       "With a target, the column that puts the rows in groups, or none. Whole groups then "
       "validate",
       "any identifier that repeats"},
      {"time", &options.time, "A column of dates or numbers: model each row given those before it"},
      {"series", &options.series, "With a time, the column that tells machines or sites apart"},
  };
}

std::vector<Option> options_of(TextFormat& format) {
  return {
      Option("delimiter", &format.delimiter, "What separates cells, if the file leaves doubt")
          .among({",", ";", "space", "tab", "|"}),
      Option("decimal", &format.decimal, "The decimal mark; the other may group thousands")
          .among({"comma", "point"}),
      {"header", &format.header, "Whether the first row names the columns"},
      {"missing", &format.missing, "Numbers that stand for a missing cell, such as -9999"},
      Option("skip_lines", &format.skip_lines, "Lines to skip at the top").within(0, 1e6),
      {"encoding", &format.encoding, "The text's encoding, such as cp1252 or utf-16", "UTF-8"},
      {"sheet", &format.sheet, "The sheet to read, of a workbook that has several"},
      {"date_format", &format.date_format,
       "How dates are written, such as %d/%m/%Y, if they leave doubt"},
  };
}

}  // namespace ergon
