#pragma once

#include <cmath>
#include <variant>

#include "ergon/options.hpp"

namespace ergon {

struct ReadOptions;
struct SampleOptions;
struct SolveOptions;
struct TaggerOptions;
struct TextFormat;

inline constexpr std::int64_t kMostSteps = 1'000'000'000;

/// What an option that is left unset stands for. Some others follow from the potential or the data.
namespace defaults {
inline constexpr const char* kPotential = "neural";
inline constexpr const char* kImagePotential = "pooled";
inline constexpr const char* kWholeImagePotential = "multiscale";
inline constexpr const char* kObjective = "contrastive";
inline constexpr const char* kBase = "mixture";
inline constexpr const char* kSampler = "mala";
inline constexpr const char* kImageSampler = "underdamped";
inline constexpr std::array<std::int64_t, 2> kHidden{128, 128};
inline constexpr std::int64_t kBatch = 256;
inline constexpr double kNoise = 0.05;
inline constexpr double kRate = 0.01;
inline constexpr const char* kCliques = "pairs";
inline constexpr std::int64_t kExactSteps = 10000;
inline constexpr std::int64_t kStochasticSteps = 8000;
inline constexpr double kPriorVariance = 1;
inline constexpr double kPriorCount = 0.01;
inline constexpr double kPriorShape = 1;
inline constexpr const char* kPosteriorSampler = "hmc";
inline constexpr std::int64_t kDraws = 100;
inline constexpr std::int64_t kImageDraws = 40;
inline constexpr std::int64_t kAnnealedDraws = 8;
inline constexpr const char* kImagePosteriorSampler = "annealed";
}  // namespace defaults

/// What `train` is asked for.
enum class Job : std::uint8_t { table, predictor, log, images };

/// A row of the table of options, bound to its field. Flags, TOML keys and help come from it.
struct Option {
  using Field = std::variant<bool*, double*, std::int64_t*, std::uint64_t*, std::string*,
                             std::optional<bool>*, std::optional<char>*, std::optional<double>*,
                             std::optional<std::int64_t>*, std::optional<std::string>*,
                             std::optional<std::chrono::duration<double>>*, std::vector<double>*,
                             std::vector<std::int64_t>*, std::vector<std::string>*>;

  /// `by_default` says what an unset field stands for. A field that cannot be unset holds its own.
  Option(std::string_view field_name, Field place, std::string_view summary,
         const std::string& by_default = {})
      : name(field_name),
        field(place),
        help(std::string(summary) + (by_default.empty() ? "" : "; by default " + by_default)) {}

  Option& within(double low, double high) {
    range = {low, high};
    return *this;
  }
  Option& among(std::vector<std::string> names) {
    choices = std::move(names);
    return *this;
  }

  Option& only_for(std::vector<Job> some);

  std::string_view name;  ///< Messages quote it as `name`, or with a value as `name = value`.
  Field field;
  std::string help;
  std::optional<std::pair<double, double>> range;
  std::vector<std::string> choices;  ///< Empty if any will do, or if a registry has them.
  std::vector<Job> jobs;             ///< Those of `train` that it applies to; empty for all.
};

std::vector<Option> options_of(TrainOptions& options);
std::vector<Option> options_of(FitOptions& options);
std::vector<Option> options_of(TaggerOptions& options);
std::vector<Option> options_of(SolveOptions& options);
std::vector<Option> options_of(SampleOptions& options);
std::vector<Option> options_of(ReadOptions& options);
std::vector<Option> options_of(TextFormat& format);

// Rows that several jobs share.
Option seed_option(std::uint64_t& seed);
Option device_option(std::string& device);
Option weights_option(std::string& column);
Option level_option(double& level);
Option estimate_option(std::optional<std::string>& estimate);
Option rate_option(std::optional<double>& rate);

/// Throws for a value that is outside its range or its choices.
void check_option(const Option& option);

/// Throws for an option that is set, but does not apply to `job`.
void refuse_unused(TrainOptions options, Job job);

template <class Options>
void check_options(Options options) {
  for (const auto& option : options_of(options)) check_option(option);
}

}  // namespace ergon
