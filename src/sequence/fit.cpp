#include <numeric>

#include <ATen/Parallel.h>
#include "optimise/convex/penalised.hpp"
#include "sequence/data.hpp"
#include "sequence/lattice/likelihood.hpp"
#include "sequence/model.hpp"
#include "sequence/objectives.hpp"
#include "training/checks.hpp"
#include "training/trainer.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostNetworkInputs = 4096;
constexpr std::int64_t kFewestNeuralSequences = 20;
constexpr std::int64_t kMostValidationSequences = 500;

void check_tagger(const TaggerOptions& options) {
  check_options(options);
  check_penalty(options.penalty, options.method == "sml" || !options.hidden.empty());
  if (options.method == "sml" && !options.hidden.empty())
    throw bad_input("a network is trained on the exact gradient. Leave `method` out.");
  check_depth(options.hidden);
  require_utf8("the template", options.feature_template);
  if (!options.feature_template.empty())
    notation::FeatureTemplate(options.feature_template, "the template")
        .require_columns(options.template_columns, "template_columns says that a row");
}

class ChainFit final : public TrainingHook {
 public:
  ChainFit(const SequenceSource& source, const TaggerOptions& options)
      : options_(&options),
        reporter_(options.progress, options.team),
        ranks_(options.team),
        generator_(seeded_generator(options.seed)),
        data_(source) {
    // It also keeps the common attributes' weights together in cache.
    data_.sort_attributes();
    const bool has_transitions =
        options.feature_template.empty() ||
        notation::FeatureTemplate(options.feature_template, "the template").has_transitions();
    found_ = chains::find_features(data_.corpus, data_.labels.size(),
                                   {.on_transition = data_.on_transition,
                                    .plain_transitions = has_transitions,
                                    .all_states = options.all_states,
                                    .all_transitions = options.all_transitions,
                                    .min_frequency = options.min_frequency});
    if (found_.features.slots.empty())
      throw bad_input("no feature reaches the minimum frequency. Lower it.");
    weights_.resize(found_.features.slots.size());
    ranks_.require_enough(static_cast<std::int64_t>(data_.corpus.size()), "sequences");
    if (ranks_.size() > 1)
      ranks_.require_same(
          fmt::format("{} {} {} {} {} {} {} {}", data_.corpus.labels(), found_.counts,
                      options.penalty.c1, options.penalty.c2, options.method, options.hidden,
                      options.steps.value_or(0), options.seed),
          "data or options");
    laid_out_ = chains::Weights(found_.features);
    summary_.notices = data_.doubts();
    if (found_.negative > 0 && options.min_frequency == 0) {
      summary_.notices.emplace_back(
          "negative_features",
          fmt::format("As in CRFsuite, {} features whose values sum below zero are left out. "
                      "`min_frequency = -1e300` keeps them.",
                      found_.negative));
    }
    reporter_.notice(
        "corpus_size",
        fmt::format("{} sequences, {} items, {} labels, {} features.", data_.corpus.size(),
                    data_.corpus.labels().size(), data_.labels.size(), weights_.size()),
        "fitting");
  }

  Tagger run() {
    const auto problem = exact_problem();
    if (!options_->hidden.empty()) {
      fit_with_network();
    } else if (options_->method == "sml") {
      fit_stochastically();
      problem.check(weights_, summary_);
    } else {
      problem.minimise(
          weights_, options_->steps.value_or(defaults::kExactSteps),
          [&](std::int64_t step, double objective, auto) {
            if (step % 10 == 0) show(step);
            return reporter_.should_continue(
                {.stage = "fitting", .done = step, .objective = objective});
          },
          summary_);
    }

    laid_out_.set(weights_);
    const auto& corpus = data_.corpus;
    const double total = log_likelihood_of(corpus, corpus.size(), laid_out_, network_.get());
    if (!std::isfinite(total))
      throw run_failed("the fitted model's likelihood is not finite. Scale the values down.");
    const double rows = std::reduce(corpus.weights().begin(), corpus.weights().end());
    summary_.training_rows = static_cast<std::int64_t>(corpus.size());
    summary_.fit = {.family = "chain_crf",
                    .estimate = options_->penalty.c1 + options_->penalty.c2 > 0 ? "map" : "mle",
                    .method = network_ ? "neural" : options_->method,
                    .rows = rows,
                    .log_likelihood = total / rows,
                    .free_parameters = std::ssize(weights_),
                    .objective = problem.penalty_at(weights_) - total};
    if (network_) summary_.fit->estimate = "early_stopping";
    if (options_->penalty.c1 > 0)
      summary_.notices.emplace_back("nonzero_features",
                                    fmt::format("{} features are not zero.",
                                                weights_.size() - std::ranges::count(weights_, 0)));
    reporter_.report_notices(summary_.notices);
    return make_tagger();
  }

  void after_update(const Progress& progress) override {
    if (progress.done % 500 != 0) return;
    weights_ = to_vector(batches_->by_feature());
    show(progress.done);
  }

 private:
  void show(std::int64_t step) const {
    if (options_->watch) options_->watch(step, make_tagger());
  }

  const chains::Corpus& own_corpus() {
    if (ranks_.size() == 1) return data_.corpus;
    // Taking turns evens out a corpus that is sorted by length.
    const auto own =
        at::arange(ranks_.rank(), static_cast<std::int64_t>(data_.corpus.size()), ranks_.size());
    return own_corpus_ = data_.corpus.select(values_of<std::int64_t>(own));
  }

  Penalised exact_problem() {
    Penalised problem{.loss =
                          [this, likelihood = std::optional<chains::Likelihood>()](
                              std::span<const double> w, std::span<double> gradient) mutable {
                            laid_out_.set(w);
                            if (!likelihood) likelihood.emplace(own_corpus(), laid_out_);
                            return ranks_.sum(likelihood->loss(gradient), gradient);
                          },
                      .penalty = options_->penalty};
    // The full correction for a feature's curvature would overshoot: common features are also the
    // most collinear, and only the prior curves the objective along their differences.
    for (std::size_t i = 0; i < weights_.size(); ++i)
      problem.scales.push_back(std::pow(1 + found_.counts[i], -0.15) /
                               std::max(1.0, found_.sizes[i]));
    return problem;
  }

  /// This rank's share of the sequences, of each batch and of the penalty.
  [[nodiscard]] ChainBatches batches_of(const Tensor& sequences, std::int64_t items) const {
    ranks_.require_enough(sequences.size(0), "training sequences");
    return {data_.corpus.select(values_of<std::int64_t>(ranks_.part(sequences))),
            static_cast<std::size_t>(ranks_.each(items)), found_.features,
            1 / at::tensor(found_.sizes).clamp_min(1),
            options_->penalty.c2 / static_cast<double>(ranks_.size())};
  }

  [[nodiscard]] std::int64_t steps_in_epoch(const ChainBatches& batches) const {
    return std::llround(ranks_.first(static_cast<double>(batches.size())));
  }

  void train(Objective& objective, TrainerSettings settings, const ChainBatches& batches) {
    settings.ranks = ranks_;
    settings.stage = "fitting";
    settings.reports_metric = !settings.keeps_last;
    batches_ = &batches;
    Trainer(objective, settings, ranks_.own_generator(generator_))
        .run(summary_, {this, &reporter_});
    weights_ = to_vector(batches.by_feature());
  }

  [[nodiscard]] Tensor shuffled() {
    return at::randperm(static_cast<std::int64_t>(data_.corpus.size()), generator_, at::kLong);
  }

  void fit_stochastically() {
    auto batches = batches_of(shuffled(), 2048);
    const auto sampler = make_gibbs(2);
    ChainContrast objective(batches, *sampler);
    const Schedule schedule(
        options_->steps.value_or(std::max<std::int64_t>(3000, 100 * steps_in_epoch(batches))),
        /*patience=*/0);
    train(objective, {.learning_rate = 0.02, .schedule = schedule, .keeps_last = true}, batches);
  }

  void make_network() {
    const auto inputs = std::min<std::int64_t>(kMostNetworkInputs, std::ssize(data_.on_transition));
    auto widths = options_->hidden;
    widths.insert(widths.begin(), inputs);
    widths.push_back(static_cast<std::int64_t>(data_.labels.size()));
    const auto seen =
        std::ranges::count_if(data_.corpus.attribute_numbers(),
                              [&](std::int32_t attribute) { return attribute < inputs; });
    network_ = std::make_shared<StateNetwork>(
        widths, 1 + static_cast<double>(seen) / static_cast<double>(data_.corpus.labels().size()),
        generator_);
    const auto& starts = found_.features.starts;
    for (std::int64_t a = 0; a < inputs; ++a) {
      if (starts[a] < starts[a + 1])
        values_of<float>(network_->scales)[a] = static_cast<float>(1 / found_.sizes[starts[a]]);
    }
  }

  void fit_with_network() {
    const auto order = shuffled();
    if (order.size(0) < kFewestNeuralSequences)
      throw bad_input("there are {} sequences, and a network needs at least {}, to hold some out.",
                      order.size(0), kFewestNeuralSequences);
    const auto held_out =
        std::min({order.size(0) / 10, 100 + order.size(0) / 50, kMostValidationSequences});
    auto batches = batches_of(order.slice(0, held_out), 256);
    make_network();
    NeuralChain objective(batches, *network_,
                          data_.corpus.select(values_of<std::int64_t>(order).first(held_out)));
    const auto schedule =
        options_->steps ? Schedule(*options_->steps, /*patience=*/0)
                        : Schedule(std::max<std::int64_t>(3000, 100 * steps_in_epoch(batches)),
                                   std::max<std::int64_t>(300, 3 * steps_in_epoch(batches)));
    train(objective, {.learning_rate = 0.003, .weight_decay = 0.01, .schedule = schedule}, batches);
    summary_.notices.emplace_back(
        "held_out_sequences",
        fmt::format("{} sequences were held out, and chose the weights of step {}.", held_out,
                    summary_.best_step));
    for (const auto& parameter : network_->parameters()) parameter.set_requires_grad(false);
  }

  /// Leaves out the weights that are zero, and the attributes that are then of no use.
  [[nodiscard]] Tagger make_tagger() const {
    auto model = std::make_shared<ChainModel>();
    for (const auto& label : data_.labels.names()) model->labels.add(label);
    const auto& [labels, starts, slots] = found_.features;
    auto& kept = model->features = {.labels = labels};
    const std::size_t inputs = network_ ? network_->scales.numel() : 0;
    for (std::size_t a = 0; a <= data_.attributes.size(); ++a) {
      for (auto f = starts[a]; f < starts[a + 1]; ++f) {
        if (weights_[f] == 0 && options_->penalty.c1 > 0) continue;
        kept.slots.push_back(slots[f]);
        model->weights.push_back(weights_[f]);
      }
      const bool is_plain = a == data_.attributes.size();
      if (kept.starts.back() == std::ssize(kept.slots) && a >= inputs && !is_plain) continue;
      kept.starts.push_back(std::ssize(kept.slots));
      if (!is_plain) model->attributes.add(data_.attributes.names()[a]);
    }
    if (network_) model->network = network_->frozen_copy();

    model->feature_template = options_->feature_template;
    model->template_columns = options_->template_columns;
    model->summary = summary_;
    model->summary.log_z = {.method = "forward-backward", .trusted = true, .doubt = {}};
    model->settings = {{"c1", options_->penalty.c1},
                       {"c2", options_->penalty.c2},
                       {"all_states", options_->all_states},
                       {"all_transitions", options_->all_transitions},
                       {"min_frequency", options_->min_frequency},
                       {"seed", options_->seed},
                       {"threads", at::get_num_threads()}};
    model->prepare();
    return Tagger(model);
  }

  const TaggerOptions* options_;
  ProgressReporter reporter_;
  Ranks ranks_;
  Generator generator_;
  ChainData data_;
  chains::Corpus own_corpus_;
  chains::FoundFeatures found_;
  chains::Weights laid_out_;
  std::vector<double> weights_;
  const ChainBatches* batches_ = nullptr;  // While `train` runs.
  std::shared_ptr<StateNetwork> network_;
  Summary summary_;
};

}  // namespace

Tagger fit_tagger(const SequenceSource& source, const TaggerOptions& options) {
  check_tagger(options);
  const AutogradScope autograd;
  return ChainFit(source, options).run();
}

Tagger fit_tagger(std::span<const Sequence> sequences, const TaggerOptions& options) {
  return fit_tagger(
      [&](Sequence& next) {
        if (sequences.empty()) return false;
        next = sequences.front();
        sequences = sequences.subspan(1);
        return true;
      },
      options);
}

}  // namespace ergon
