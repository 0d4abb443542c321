#include "rows/table/base_fit.hpp"

#include <algorithm>

#include "columns/shapes.hpp"
#include "density/mixture_em.hpp"
#include "density/rare_levels.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostMembers = 8;
constexpr std::int64_t kMostFits = 9 + kMostMembers;
constexpr std::int64_t kEnoughRows = 50000;  // For a narrow table.
constexpr std::int64_t kQuickColumns = 20;   // With more, comparing sizes on many rows is slow.
constexpr std::int64_t kMostWideEntries = 1 << 19;  // In all of the covariances.
constexpr std::int64_t kWidest = 256;
constexpr std::int64_t kFewestRowsEach = 20;
constexpr std::int64_t kMostComponents = 512;
constexpr std::int64_t kMostLevelWeights = 1 << 17;
constexpr double kLargeGain = 0.08;        // Nats a column, from the last doubling.
constexpr double kWorthwhileGain = 0.001;  // Nats a row.
constexpr double kBroadVariance = 9;       // Three times as wide, to cover the tails.

std::int64_t size_of(const MixtureParameters& mixture) { return mixture.weights.size(0); }

Tensor completed_rows(const LatentRows& rows, const MixtureParameters& filler, const Schema& schema,
                      Generator& generator) {
  if (rows.incomplete.numel() == 0) return rows.z;
  const auto y =
      GaussianMixture(filler).conditional(schema.whitening())->complete(rows.y, generator);
  return rows.z.index_copy(0, rows.incomplete, schema.y_to_z(y).to(at::kFloat));
}

class BaseFit {
 public:
  BaseFit(const PreparedData& data, Generator& generator, const FitReport& report,
          const Ranks& ranks)
      : data_(&data),
        generator_(&generator),
        report_(&report),
        ranks_(ranks),
        layout_(data.schema->layout()),
        rows_(data.training),
        validation_z_(data.validation.rows.complete_z()),
        gaussian_(fit_gaussian(base_rows(data), layout_.groups)),
        best_(gaussian_) {}

  MixtureParameters run() {
    // Among so many columns, a second covariance costs far more than it could gain.
    if (layout_.continuous > kWidest) return gaussian_;
    if (layout_.continuous > kQuickColumns && rows_.z.size(0) > kEnoughRows)
      return with_broad(grow());
    choose_size();
    // Each fit is noisy, and an average of several is far better than any. Every Langevin step
    // pays for every component, so wide tables get fewer.
    const auto most_components =
        std::max(size_ > usual_size() ? 2 * size_ : 0, affordable_components());

    while (size_ > 1 && members_ < kMostMembers && size_of(best_) + size_ / 2 <= most_components &&
           may_fit()) {
      const auto member = fit(std::min(size_, most_components - size_of(best_)), best_);
      best_ = blend(best_, member, 1.0 / static_cast<double>(++members_));
    }
    return with_broad(with_rare_levels(best_, rows_.complete_z()));
  }

 private:
  /// Of one component, in continuous columns that would cost as much.
  [[nodiscard]] std::int64_t cost() const {
    return std::max<std::int64_t>(
        1, std::llround(
               std::sqrt(layout_.continuous * layout_.continuous + layout_.indicators() / 8)));
  }

  /// Levels alone take no Langevin steps, and gain most from a large average.
  [[nodiscard]] std::int64_t affordable_components() const {
    if (layout_.continuous == 0)
      return std::clamp<std::int64_t>(kMostLevelWeights / layout_.indicators(), 32,
                                      4 * kMostComponents);
    return std::clamp<std::int64_t>(1280 / cost(), 32, kMostComponents);
  }

  /// The network can add the detail that a base lacks, but cannot undo what it has memorised.
  [[nodiscard]] std::int64_t usual_size() const {
    if (layout_.continuous == 0) return 256;
    return layout_.continuous <= 4 ? 64 : 32;
  }

  /// A size is also judged in the company of the one before, since the best size for an average is
  /// past the best for a single fit.
  void choose_size() {
    const auto largest = std::min(kMostComponents, rows_.z.size(0) / kFewestRowsEach);
    auto previous = gaussian_;
    double best_likelihood = judge(best_);
    double gain = 0;
    for (std::int64_t components = 2; components <= std::min(largest, 8 * size_); components *= 2) {
      // Past the usual size it goes on only for data of many separate clusters.
      if ((components > usual_size() &&
           gain <
               kLargeGain * static_cast<double>(layout_.continuous + std::ssize(layout_.groups))) ||
          !may_fit())
        break;
      const double before = best_likelihood;
      const auto fitted = fit(components, best_);
      for (const std::int64_t count : {1, 2}) {
        const auto candidate = count == 1 ? fitted : blend(previous, fitted, 0.5);
        const double likelihood = judge(candidate);
        if (!(likelihood > best_likelihood + kWorthwhileGain)) continue;
        best_ = candidate;
        best_likelihood = likelihood;
        members_ = count;
        size_ = components;
      }
      gain = best_likelihood - before;
      previous = fitted;
    }
  }

  /// For a wide, long table, where one large mixture is the best use of the time: doubles the size
  /// while that pays. The size before stays in the average, and gives each shape a second scale.
  MixtureParameters grow() {
    const auto entries = layout_.continuous * layout_.continuous;
    auto previous = gaussian_;
    double best_likelihood = judge(best_);
    for (std::int64_t components = 2;
         components <= std::clamp<std::int64_t>(kMostWideEntries / entries, 32, 128) && may_fit();
         components *= 2) {
      const auto count = std::max<std::int64_t>(kEnoughRows, 4 * components * entries);
      const auto fitted = MixtureEm(completed(count, best_), layout_.groups, ranks_)
                              .grow(previous, components, *generator_,
                                    [&] { return (*report_)(fits_, kMostFits); });
      const auto blended = blend(previous, fitted, 0.6);
      const double alone = judge(fitted);
      const double together = judge(blended);
      if (std::max(alone, together) >
          best_likelihood + kWorthwhileGain * static_cast<double>(rows_.z.size(1))) {
        best_ = alone > together ? fitted : blended;
        best_likelihood = std::max(alone, together);
        size_ = components;
      }
      if (components >= 4 * size_) break;
      previous = fitted;
    }
    return best_;
  }

  bool may_fit() { return (*report_)(fits_++, kMostFits); }

  /// Missing cells are drawn afresh from `filler`, so that the fits improve each other's rows.
  Tensor completed(std::int64_t count, const MixtureParameters& filler) {
    return completed_rows(rows_.slice(0, count), filler, *data_->schema, *generator_);
  }

  MixtureParameters fit(std::int64_t components, const MixtureParameters& filler) {
    return MixtureEm(completed(kEnoughRows, filler), layout_.groups, ranks_)
        .fit(components, *generator_, [&] { return (*report_)(fits_, kMostFits); });
  }

  [[nodiscard]] double judge(const MixtureParameters& mixture) const {
    const auto candidate = with_broad(mixture);
    const auto& y = data_->validation.rows.y;
    auto energies = GaussianMixture(candidate).energy(validation_z_);
    if (y.size(0) > 0) energies = at::cat({energies, -conditional(candidate)->log_marginals(y)});
    // One wild row must not choose the base.
    const double ceiling = std::max(100.0, 10 * static_cast<double>(y.size(1)));
    return ranks_.first(-scalar(energies.minimum(energies.median() + ceiling).mean()));
  }

  [[nodiscard]] std::unique_ptr<Conditional> conditional(const MixtureParameters& mixture) const {
    return GaussianMixture(mixture).conditional(data_->schema->whitening());
  }

  /// About one row's weight: the chance that the next row is like none so far.
  [[nodiscard]] MixtureParameters with_broad(const MixtureParameters& mixture) const {
    auto broad = gaussian_;
    broad.covariances = gaussian_.covariances * kBroadVariance;
    return blend(mixture, broad, 1 / static_cast<double>(rows_.z.size(0)));
  }

  const PreparedData* data_;
  Generator* generator_;
  const FitReport* report_;
  Ranks ranks_;
  Layout layout_;
  LatentRows rows_;
  Tensor validation_z_;
  MixtureParameters gaussian_;
  MixtureParameters best_;
  std::int64_t members_ = 1;
  std::int64_t size_ = 1;
  std::int64_t fits_ = 0;
};

}  // namespace

Tensor base_rows(const PreparedData& data) { return data.training.z.slice(0, 0, 4 * kEnoughRows); }

BaseInputs base_inputs(const PreparedData& data, const MixtureParameters& mixture,
                       Generator generator) {
  const auto& schema = *data.schema;
  // Cells that the mixture drew would flatter it.
  auto validation = data.validation.rows.complete_z();
  if (2 * validation.size(0) < data.held_out.size(0))
    validation = completed_rows(data.validation.rows, mixture, schema, generator);
  return {
      .rows = completed_rows(data.augmented.slice(0, 4 * kEnoughRows), mixture, schema, generator),
      .mixture = std::make_shared<GaussianMixture>(mixture),
      .generator = generator,
      .validation = validation,
      .distinct_rows = base_rows(data).size(0),
      .whitening = schema.whitening(),
      .shapes = coordinate_shapes(schema, data.some_rows, data.training.z.size(0))};
}

MixtureParameters fit_base_mixture(const PreparedData& data, Generator& generator,
                                   const FitReport& report, const Ranks& ranks) {
  return BaseFit(data, generator, report, ranks).run();
}

}  // namespace ergon
