#include "kernels/autoregression.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/autoregression.cpp"
#include <hwy/foreach_target.h>

#include <memory>

#include "kernels/variable_network-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

/// It is too large to make for each call.
template <class Real>
VariableNetwork<Real>& own_network() {
  thread_local const auto network = std::make_unique<VariableNetwork<Real>>();
  return *network;
}

constexpr auto kInTurn = [] {
  std::array<std::uint32_t, kGroup> places{};
  std::iota(places.begin(), places.end(), 0);
  return places;
}();

/// Goes down the chain for one group of `rows`. `fill(reader, variable, row)` may draw a variable,
/// and `after(variable)` comes once it is weighed.
template <class Real, class Fill, class After>
void run_group(const Autoregression<Real>& model, const Real* rows, std::size_t count,
               EncodedRows<Real>& encoded, Real* terms, const Fill& fill, const After& after) {
  auto& network = own_network<Real>();
  std::ranges::fill(encoded.numbers, 0);
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    const auto& own = model.variables[v];
    const Reader reader(model, v);
    network.use(model, v, &model.weights[own.first_row * kUnits]);
    network.forward(encoded, std::span(kInTurn).first(count));
    for (std::size_t i = 0; i < count; ++i) {
      fill(reader, own, i);
      reader.encode(rows + i * model.width, encoded, i);
    }
    network.weigh();
    for (std::size_t i = 0; i < count; ++i) {
      Real& term = terms[i * model.variables.size() + v];
      if (reader.is_noise(encoded, i)) {
        const Real standard =
            (rows[i * model.width + own.place] - reader.noise(0)) / reader.noise(1);
        term = -standard * standard / 2 - std::log(reader.noise(1)) - Real{kLogRootTwoPi};
      } else {
        term = network.head.log_density(own, i);
      }
    }
    after(own);
  }
}

template <class Real>
void run_rows(const Autoregression<Real>& model, std::span<Real> rows, const Real* normals,
              Real* terms) {
  const std::size_t total = rows.size() / model.width;
  EncodedRows<Real> encoded(model, kGroup);
  const auto& head = own_network<Real>().head;
  for (std::size_t first = 0; first < total; first += kGroup) {
    const auto fill = [&](const Reader<Real>& reader, const Variable& own, std::size_t i) {
      Real* row = &rows[(first + i) * model.width];
      if (normals != nullptr && std::isnan(row[own.place]))
        reader.draw(&head.outputs[i * kMostOutputs], &head.heights[i * kMostOutputs],
                    normals + 2 * (first + i) * model.width, encoded, i, row);
    };
    run_group(model, &rows[first * model.width], std::min(kGroup, total - first), encoded,
              terms + first * model.variables.size(), fill, [](const Variable&) {});
  }
}

void run_floats(const Autoregression<float>& model, std::span<float> rows, const float* normals,
                float* terms) {
  run_rows(model, rows, normals, terms);
}

void run_doubles(const Autoregression<double>& model, std::span<double> rows, const double* normals,
                 double* terms) {
  run_rows(model, rows, normals, terms);
}

std::vector<Reader<float>> readers_of(const Autoregression<float>& model) {
  std::vector<Reader<float>> readers;
  readers.reserve(model.variables.size());
  for (std::size_t v = 0; v < model.variables.size(); ++v) readers.emplace_back(model, v);
  return readers;
}

/// From the slopes in one row's `residuals` and `features`.
void write_gradient(const Autoregression<float>& model, std::span<const Reader<float>> readers,
                    const EncodedRows<float>& encoded, std::size_t i, const float* row,
                    const float* residuals, const float* features, float* gradient) {
  thread_local std::vector<float> numbers;
  numbers.assign(2 * model.coordinates, 0);
  // A number's slope is whole once the later ones have added theirs.
  for (std::size_t v = readers.size(); v-- > 0;) {
    const auto& own = model.variables[v];
    const auto& reader = readers[v];
    if (!own.is_number()) continue;
    if (reader.is_noise(encoded, i)) {
      gradient[own.place] =
          (row[own.place] - reader.noise(0)) / (reader.noise(1) * reader.noise(1));
      continue;
    }
    reader.pull_back(encoded, i, residuals + 2 * own.place, features + own.features * kGroup,
                     numbers.data());
    gradient[own.place] = numbers[own.place] + numbers[model.coordinates + own.place] *
                                                   reader.score_slope(row[own.place]);
  }
}

void find_slopes(const Autoregression<float>& model, std::span<const float> rows, float* terms,
                 float* gradient) {
  const std::size_t total = rows.size() / model.width;
  const std::size_t numbers = 2 * model.coordinates;
  EncodedRows<float> encoded(model, kGroup);
  auto& network = own_network<float>();
  const auto readers = readers_of(model);
  std::vector<float> features(model.coordinates * kFeatures * kGroup);
  std::vector<float> residuals(kGroup * numbers);
  for (std::size_t first = 0; first < total; first += kGroup) {
    const std::size_t count = std::min(kGroup, total - first);
    std::ranges::fill(features, 0);
    const auto after = [&](const Variable& own) {
      if (own.features == 0 && !own.is_number()) return;
      network.backward();
      network.add_feature_slopes(features.data());
      // A residual moves as its Gaussians' means do, but the other way.
      for (std::size_t i = 0; own.is_number() && i < 2 * count; ++i) {
        const float* means =
            &network.output_slopes[i / 2 * kMostOutputs + i % 2 * (kComponents / 2)];
        residuals[i / 2 * numbers + 2 * own.place + i % 2] =
            -std::reduce(means, means + kComponents / 2);
      }
    };
    run_group(
        model, &rows[first * model.width], count, encoded, terms + first * model.variables.size(),
        [](const auto&...) {}, after);
    for (std::size_t i = 0; i < count && numbers > 0; ++i)
      write_gradient(model, readers, encoded, i, &rows[(first + i) * model.width],
                     &residuals[i * numbers], &features[i],
                     gradient + (first + i) * model.coordinates);
  }
}

void encode_all(const Autoregression<float>& model, const float* rows,
                EncodedRows<float>& encoded) {
  const auto readers = readers_of(model);
  for (std::size_t i = 0; i < encoded.rows; ++i) {
    for (const auto& reader : readers) reader.encode(rows + i * model.width, encoded, i);
  }
}

/// Writes `terms`, or else adds to `gradient`.
void run_network(const NetworkView& view, const EncodedRows<float>& rows,
                 std::span<const std::uint32_t> chosen, float* terms, float* gradient) {
  auto& network = own_network<float>();
  network.use(*view.model, view.variable, view.weights);
  for (std::size_t first = 0; first < chosen.size(); first += kGroup) {
    const auto some = chosen.subspan(first, std::min(kGroup, chosen.size() - first));
    network.forward(rows, some);
    network.weigh();
    for (std::size_t i = 0; terms != nullptr && i < some.size(); ++i)
      terms[first + i] = network.head.log_density(view.model->variables[view.variable], i);
    if (gradient == nullptr) continue;
    network.backward();
    network.add_weight_slopes(gradient);
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(run_floats);
HWY_EXPORT(run_doubles);
HWY_EXPORT(find_slopes);
HWY_EXPORT(encode_all);
HWY_EXPORT(run_network);

void run_chain(const Autoregression<float>& model, std::span<float> rows, const float* normals,
               float* terms) {
  HWY_DYNAMIC_DISPATCH(run_floats)(model, rows, normals, terms);
}

void run_chain(const Autoregression<double>& model, std::span<double> rows, const double* normals,
               double* terms) {
  HWY_DYNAMIC_DISPATCH(run_doubles)(model, rows, normals, terms);
}

void chain_slopes(const Autoregression<float>& model, std::span<const float> rows, float* terms,
                  float* gradient) {
  HWY_DYNAMIC_DISPATCH(find_slopes)(model, rows, terms, gradient);
}

EncodedRows<float> encode_rows(const Autoregression<float>& model, std::span<const float> rows) {
  EncodedRows<float> encoded(model, rows.size() / model.width);
  HWY_DYNAMIC_DISPATCH(encode_all)(model, rows.data(), encoded);
  return encoded;
}

void network_terms(const NetworkView& network, const EncodedRows<float>& rows,
                   std::span<const std::uint32_t> chosen, float* terms) {
  HWY_DYNAMIC_DISPATCH(run_network)(network, rows, chosen, terms, nullptr);
}

void add_network_gradient(const NetworkView& network, const EncodedRows<float>& rows,
                          std::span<const std::uint32_t> chosen, float* gradient) {
  HWY_DYNAMIC_DISPATCH(run_network)(network, rows, chosen, nullptr, gradient);
}

}  // namespace ergon::kernel
#endif
