#include "density/autoregressive/network_fit.hpp"

#include "kernels/adam.hpp"
#include "kernels/packed_energy.hpp"

namespace ergon {
namespace {

constexpr double kWarmUpSteps = 20;
constexpr double kAveragedShare = 0.15;  // Of the steps so far.
constexpr double kSmallestGain = 1e-3;   // Nats a row.
constexpr double kLargeGain = 0.004;
constexpr int kPatience = 6;       // In checks.
constexpr float kWorstTerm = -20;  // One wild row must not choose the step.

}  // namespace

NetworkFit::NetworkFit(const kernel::Autoregression<float>& model, std::size_t variable,
                       const kernel::EncodedRows<float>& rows, std::size_t training_rows,
                       const Settings& settings)
    : model_(&model),
      variable_(variable),
      rows_(&rows),
      settings_(settings),
      engine_(settings.seed) {
  for (std::size_t i = 0; i < rows.rows; ++i) {
    if (!rows.cells[i * model.variables.size() + variable].is_noise)
      (i < training_rows ? training_ : validation_).push_back(i);
  }
  next_ = training_.size();
  // A number that is mostly on a heap has fewer rows to learn from.
  const double share = static_cast<double>(training_.size()) / static_cast<double>(training_rows);
  settings_.batch =
      std::min(training_.size(),
               kernel::padded(std::llround(static_cast<double>(settings.batch) * std::sqrt(share)),
                              kernel::kUnits));

  const auto& own = model.variables[variable];
  const auto first =
      model.weights.subspan(own.first_row * kernel::kUnits, own.rows() * kernel::kUnits);
  weights_ = at::tensor(at::ArrayRef(first.data(), first.size()));
  for (auto* copy : {&average_, &best_}) *copy = weights_.clone();
  for (auto* zeros : {&gradient_, &means_, &squares_}) *zeros = at::zeros_like(weights_);
  is_done_ = training_.empty() || validation_.empty();
  check();
}

void NetworkFit::advance(std::int64_t steps, double from, double to) {
  const auto weights = values_of<float>(weights_);
  const auto gradient = values_of<float>(gradient_);
  for (std::int64_t i = 0; i < steps && !is_done_; ++i) {
    if (next_ + settings_.batch > training_.size()) {
      std::ranges::shuffle(training_, engine_);
      next_ = 0;
    }
    kernel::add_network_gradient(view(weights), *rows_,
                                 std::span(training_).subspan(next_, settings_.batch),
                                 gradient.data());
    next_ += settings_.batch;
    const double progress =
        std::lerp(from, to, static_cast<double>(i) / static_cast<double>(steps));
    const auto step = static_cast<double>(++steps_);
    kernel::take_step(
        {.weights = weights,
         .gradient = gradient.data(),
         .means = values_of<float>(means_).data(),
         .squares = values_of<float>(squares_).data(),
         .average = values_of<float>(average_).data(),
         .rows = settings_.batch,
         .step = steps_,
         .rate = static_cast<float>(settings_.rate *
                                    std::min({1.0, step / kWarmUpSteps, 2 * (1 - progress)})),
         .decay = static_cast<float>(settings_.decay),
         .inputs = model_->variables[variable_].hidden_row() - 1,
         .lasso = static_cast<float>(settings_.lasso),
         .averaging = static_cast<float>(1 / (1 + kAveragedShare * step))});
  }
}

bool NetworkFit::is_learning() const {
  return !is_done_ && std::ssize(history_) > kPatience &&
         highest_ > history_[history_.size() - kPatience] + kLargeGain;
}

void NetworkFit::check() {
  if (is_done_) return;
  history_.push_back(highest_);
  std::vector<float> terms(validation_.size());
  kernel::network_terms(view(values_of<float>(average_)), *rows_, validation_, terms.data());
  double likelihood = 0;
  for (const float term : terms) likelihood += std::max(kWorstTerm, term);
  likelihood /= static_cast<double>(terms.size());
  failures_ = likelihood > mark_ + kSmallestGain ? 0 : failures_ + 1;
  is_done_ = failures_ >= kPatience;
  if (failures_ == 0) mark_ = likelihood;
  if (likelihood <= highest_) return;
  highest_ = likelihood;
  std::ranges::copy(values_of<float>(average_), values_of<float>(best_).begin());
}

}  // namespace ergon
