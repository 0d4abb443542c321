#include "models/image_gaussian.hpp"

#include "core/errors.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostStored = 1 << 20;  // Values in the axes.
constexpr std::int64_t kImagesForAnAxis = 10;  // With fewer, the axes would give the images away.
constexpr int kPowerSteps = 3;
constexpr double kMostLeverage = 0.35;  // At 1, an image has an axis to itself.
constexpr int kMostFits = 3;

}  // namespace

void ImageGaussian::fit(const Tensor& images, bool is_local, Generator& generator) {
  centre.set_data(images.mean());
  spread.set_data(images.std());
  range.set_data(at::stack({images.min(), images.max()}));
  auto kept = images;
  for (int fits = 0; fits < kMostFits; ++fits) {
    const auto is_usual = fit_moments(kept, is_local, generator) < kMostLeverage;
    if (is_usual.all().item<bool>()) break;
    kept = kept.index_select(0, is_usual.nonzero().flatten());
  }
}

Tensor ImageGaussian::fit_moments(const Tensor& images, bool is_local, Generator& generator) {
  mean_.set_data(is_local ? images.mean({0, 2, 3}).view({-1, 1, 1}) : images.mean(0));
  const auto rows = (images - mean_).flatten(1);
  const auto total = rows.square().mean(0).sum();
  const auto size = rows.size(1);
  if (scalar(total) < 1e-10 * static_cast<double>(size))
    throw bad_input("the images are all the same, so there is nothing to learn.");

  const auto count = is_local
                         ? 0
                         : std::min({size, kMostStored / size,
                                     std::max<std::int64_t>(1, rows.size(0) / kImagesForAnAxis)});
  auto leverages = at::zeros({rows.size(0)});
  if (count > 0) {
    auto basis = count == size ? at::eye(size) : at::randn({size, count}, generator);
    for (int step = 0; step < kPowerSteps && count < size; ++step)
      basis = std::get<0>(at::linalg_qr(rows.t().mm(rows.mm(basis))));
    const auto places = rows.mm(basis);
    const auto [variances, turn] =
        at::linalg_eigh((places.t().mm(places) / rows.size(0)).to(at::kDouble));
    axes_.set_data(basis.mm(turn.to(at::kFloat)));
    variances_.set_data(variances.relu().to(at::kFloat));
    leverages =
        (places.mm(turn.to(at::kFloat)).square() / (variances_ + 1e-6 * total / size)).sum(1) /
        rows.size(0);
  }
  rest_.set_data((total - variances_.sum()).relu() / std::max<std::int64_t>(1, size - count));
  return leverages;
}

Tensor ImageGaussian::times(const Tensor& x, const Tensor& noise, double power) const {
  const auto added = noise.square().unsqueeze(1);
  const auto others = (rest_ + added).pow(power);
  auto result = x * for_each_image(others);
  if (axes_.numel() == 0) return result;
  const auto places = x.flatten(1).mm(axes_) * ((variances_ + added).pow(power) - others);
  return result + places.mm(axes_.t()).view_as(x);
}

Evaluation ImageGaussian::evaluate(const Tensor& x, const Tensor& noise) const {
  const auto offsets = x - mean_;
  const auto gradient = times(offsets, noise, -1);
  return {.energy = (offsets * gradient).sum({1, 2, 3}) / 2, .gradient = gradient};
}

Tensor ImageGaussian::place(const Tensor& normals, const Tensor& noise) const {
  return mean_.type_as(normals) +
         times(normals.type_as(mean_), noise.type_as(mean_), 0.5).type_as(normals);
}

double ImageGaussian::error_at(double noise) const {
  const auto left = [&](const Tensor& variances) {
    return 1 / (1 / variances + 1 / (noise * noise));
  };
  const auto size = std::max<std::int64_t>(1, axes_.size(0));
  return scalar((left(variances_).sum() + (size - variances_.numel()) * left(rest_)) / size);
}

}  // namespace ergon
