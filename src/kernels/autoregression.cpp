#include "kernels/autoregression.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/autoregression.cpp"
#include <hwy/foreach_target.h>

#include <memory>

#include "kernels/variables-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

// Here units lie along the lanes, since a row's marks each add a whole row of weights.
constexpr std::size_t kRowsAtOnce = 4;
constexpr std::size_t kVectorsAtOnce = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr std::size_t kColumnStep = 16;

/// Element (i, k) is at i · `row_step` + k · `step`.
template <class Real>
struct Matrix {
  const Real* values;
  std::size_t row_step = kUnits;
  std::size_t step = 1;

  [[nodiscard]] Matrix transposed() const {
    return {.values = values, .row_step = step, .step = row_step};
  }
};

/// The strides of a product's right factor, and of its result.
template <std::size_t kRight = kUnits, std::size_t kOut = kUnits>
struct Product {
  /// out += left · right, for `[rows, depth]` and `[depth, columns]`. `out` has room for whole
  /// blocks of rows.
  template <class Real>
  static void add(Matrix<Real> left, std::size_t rows, std::size_t depth, const Real* right,
                  Real* out, std::size_t columns = kUnits) {
    for (std::size_t j = 0; j < columns;) {
      const std::size_t vectors =
          std::bit_floor(std::min(kVectorsAtOnce, (columns - j) / kLanesOf<Real>));
      for (std::size_t i = 0; i < rows; i += kRowsAtOnce) {
        const Matrix<Real> some{.values = left.values + i * left.row_step,
                                .row_step = left.row_step,
                                .step = left.step};
        Real* to = out + i * kOut + j;
        if (vectors == kVectorsAtOnce) {
          add_block<kVectorsAtOnce>(some, depth, right + j, to);
        } else if (vectors == 2) {
          add_block<2>(some, depth, right + j, to);
        } else {
          add_block<1>(some, depth, right + j, to);
        }
      }
      j += vectors * kLanesOf<Real>;
    }
  }

 private:
  template <std::size_t kVectors, class Real>
  HWY_INLINE static void add_block(Matrix<Real> left, std::size_t depth, const Real* right,
                                   Real* out) {
    const auto tag = kTagOf<Real>;
    VectorOf<Real> sums[kRowsAtOnce][kVectors];
    for (std::size_t i = 0; i < kRowsAtOnce; ++i) {
      for (std::size_t v = 0; v < kVectors; ++v)
        sums[i][v] = hn::LoadU(tag, out + i * kOut + v * kLanesOf<Real>);
    }
    for (std::size_t k = 0; k < depth; ++k) {
      for (std::size_t i = 0; i < kRowsAtOnce; ++i) {
        const auto factor = splat<Real>(left.values[i * left.row_step + k * left.step]);
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[i][v] = hn::MulAdd(factor, hn::LoadU(tag, right + k * kRight + v * kLanesOf<Real>),
                                  sums[i][v]);
      }
    }
    for (std::size_t i = 0; i < kRowsAtOnce; ++i) {
      for (std::size_t v = 0; v < kVectors; ++v)
        hn::StoreU(sums[i][v], tag, out + i * kOut + v * kLanesOf<Real>);
    }
  }
};

template <class Real>
HWY_INLINE void add_row(const Real* from, Real* to, std::size_t columns = kUnits) {
  const auto tag = kTagOf<Real>;
  for (std::size_t j = 0; j < columns; j += kLanesOf<Real>)
    hn::StoreU(hn::Add(hn::LoadU(tag, from + j), hn::LoadU(tag, to + j)), tag, to + j);
}

void transpose(const float* from, float* to, std::size_t columns = kUnits) {
  for (std::size_t j = 0; j < columns; ++j) {
    for (std::size_t i = 0; i < kUnits; ++i) to[j * kUnits + i] = from[i * kUnits + j];
  }
}

/// One variable's network on a group of rows: h = silu(inputs), then h + silu(W h), then the
/// outputs.
template <class Real>
class Network {
 public:
  void use(const Autoregression<Real>& model, std::size_t index, const Real* weights) {
    model_ = &model;
    own_ = &model.variables[index];
    index_ = index;
    weights_ = weights;
    columns_ = padded(own_->outputs(), kColumnStep);
    features_.resize(std::max(features_.size(), kGroup * own_->features));
    is_transposed_ = false;
  }

  /// Leaves `head` prepared.
  void forward(const EncodedRows<Real>& rows, std::span<const std::uint32_t> chosen) {
    count_ = chosen.size();
    for (std::size_t i = 0; i < count_; ++i) {
      cells_[i] = &rows.cells[chosen[i] * model_->variables.size() + index_];
      std::copy_n(rows.features.data() + chosen[i] * model_->coordinates * kFeatures,
                  own_->features, features_.data() + i * own_->features);
      std::copy_n(weights_ + (own_->hidden_row() - 1) * kUnits, kUnits, &first_[i * kUnits]);
      std::copy_n(weights_ + (own_->hidden_row() + kUnits) * kUnits, kUnits, &second_[i * kUnits]);
    }
    each_mark([&](std::size_t i, std::size_t row) {
      add_row(weights_ + row * kUnits, &first_[i * kUnits]);
    });
    Product<>::add(inputs(), count_, own_->features, weights_, first_.data());
    activate(first_, first_slopes_);
    Product<>::add({first_.data()}, count_, kUnits, weights_ + own_->hidden_row() * kUnits,
                   second_.data());
    activate(second_, second_slopes_);
    add_row(first_.data(), second_.data(), count_ * kUnits);
    each_block([&](std::size_t row, std::size_t first, std::size_t columns) {
      for (std::size_t i = 0; i < count_; ++i)
        std::copy_n(weights_ + (row + kUnits) * kUnits, kUnits,
                    &head.outputs[i * kMostOutputs + first]);
      Product<kUnits, kMostOutputs>::add({second_.data()}, count_, kUnits, weights_ + row * kUnits,
                                         &head.outputs[first], columns);
    });
    head.prepare(count_, columns_);
  }

  /// The rows' own cells must be encoded by now.
  void weigh() { head.weigh(*own_, std::span(cells_).first(count_)); }

  /// Works out the slopes of each row's energy in each layer's sums.
  void backward() {
    if (!std::exchange(is_transposed_, true)) {
      transpose(weights_ + own_->hidden_row() * kUnits, hidden_transposed_.data());
      each_block([&](std::size_t row, std::size_t first, std::size_t columns) {
        transpose(weights_ + row * kUnits, &output_transposed_[first * kUnits], columns);
      });
    }
    for (std::size_t i = 0; i < count_; ++i)
      head.slopes(*own_, *cells_[i], i, columns_, &output_slopes[i * kMostOutputs]);
    scratch_.fill(0);
    Product<>::add({.values = output_slopes.data(), .row_step = kMostOutputs}, count_,
                   own_->outputs(), output_transposed_.data(), scratch_.data());
    scale(second_slopes_);
    Product<>::add({second_slopes_.data()}, count_, kUnits, hidden_transposed_.data(),
                   scratch_.data());
    scale(first_slopes_);
  }

  void add_weight_slopes(Real* gradient) const {
    Product<>::add(inputs().transposed(), own_->features, count_, first_slopes_.data(), gradient);
    each_mark([&](std::size_t i, std::size_t row) {
      add_row(&first_slopes_[i * kUnits], gradient + row * kUnits);
    });
    Product<>::add(Matrix<Real>{first_.data()}.transposed(), kUnits, count_, second_slopes_.data(),
                   gradient + own_->hidden_row() * kUnits);
    each_block([&](std::size_t row, std::size_t first, std::size_t columns) {
      Product<kMostOutputs>::add(Matrix<Real>{second_.data()}.transposed(), kUnits, count_,
                                 &output_slopes[first], gradient + row * kUnits, columns);
      for (std::size_t i = 0; i < count_; ++i)
        add_row(&output_slopes[i * kMostOutputs + first], gradient + (row + kUnits) * kUnits,
                columns);
    });
    for (std::size_t i = 0; i < count_; ++i) {
      add_row(&first_slopes_[i * kUnits], gradient + (own_->hidden_row() - 1) * kUnits);
      add_row(&second_slopes_[i * kUnits], gradient + (own_->hidden_row() + kUnits) * kUnits);
    }
  }

  /// To `[features, kGroup]`. A row whose variable is noise adds nothing.
  void add_feature_slopes(Real* slopes) {
    for (std::size_t i = 0; i < count_; ++i) {
      if (cells_[i]->is_noise) std::fill_n(&first_slopes_[i * kUnits], kUnits, Real{0});
    }
    transpose(first_slopes_.data(), scratch_.data());
    Product<>::add({weights_}, own_->features, kUnits, scratch_.data(), slopes);
  }

  Head<Real> head;
  HWY_ALIGN Outputs<Real> output_slopes{};

 private:
  [[nodiscard]] Matrix<Real> inputs() const {
    return {.values = features_.data(), .row_step = own_->features};
  }

  /// Calls `visit(row of weights, first output, outputs)` for each block of outputs.
  template <class Visit>
  void each_block(const Visit& visit) const {
    for (std::size_t block = 0; block < own_->blocks(); ++block)
      visit(own_->output_row(block), block * kUnits, std::min(kUnits, columns_ - block * kUnits));
  }

  /// Calls `visit(i, row of weights)` for each mark of each row.
  template <class Visit>
  void each_mark(const Visit& visit) const {
    for (std::size_t j = 0; j < index_; ++j) {
      const auto& earlier = model_->variables[j];
      if (earlier.own_marks() == 0) continue;
      for (std::size_t i = 0; i < count_; ++i)
        visit(i, own_->features + earlier.marks + (cells_[i] - index_)[j].mark);
    }
  }

  void activate(Square<Real>& values, Square<Real>& slopes) const {
    for (std::size_t i = 0; i < count_ * kUnits; i += kLanesOf<Real>) {
      const auto sum = load(&values[i]);
      const auto gate = hn::Div(splat<Real>(1), inverse_sigmoid(sum));
      const auto value = hn::Mul(sum, gate);
      store(value, &values[i]);
      store(hn::NegMulAdd(value, gate, hn::Add(gate, value)), &slopes[i]);
    }
  }

  void scale(Square<Real>& slopes) const {
    for (std::size_t i = 0; i < count_ * kUnits; i += kLanesOf<Real>)
      store(hn::Mul(load(&slopes[i]), load(&scratch_[i])), &slopes[i]);
  }

  HWY_ALIGN Square<Real> first_{};
  HWY_ALIGN Square<Real> second_{};
  HWY_ALIGN Square<Real> first_slopes_{};
  HWY_ALIGN Square<Real> second_slopes_{};
  HWY_ALIGN Square<Real> scratch_{};
  HWY_ALIGN Square<Real> hidden_transposed_{};
  HWY_ALIGN Outputs<Real> output_transposed_{};
  std::array<const CellOf<Real>*, kGroup> cells_{};
  std::vector<Real> features_;
  const Autoregression<Real>* model_ = nullptr;
  const Variable* own_ = nullptr;
  const Real* weights_ = nullptr;
  std::size_t index_ = 0;
  std::size_t count_ = 0;
  std::size_t columns_ = 0;
  bool is_transposed_ = false;
};

/// It is too large to make for each call.
template <class Real>
Network<Real>& own_network() {
  thread_local const auto network = std::make_unique<Network<Real>>();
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

void adam(const AdamStep& step) {
  constexpr float kMeanMemory = 0.9F;
  constexpr float kSquareMemory = 0.99F;
  constexpr float kLongestGradient = 3;  // Of a batch's mean. A wild row would undo much training.
  const auto at = [](const float* values, std::size_t i)
                      ERGON_LAMBDA { return hn::LoadU(kFloats, values + i); };
  auto squares = splat(0);
  for (std::size_t i = 0; i < step.weights.size(); i += kLanes)
    squares = hn::MulAdd(at(step.gradient, i), at(step.gradient, i), squares);
  const float length = std::sqrt(hn::ReduceSum(kFloats, squares));
  if (!std::isfinite(length)) {
    std::fill_n(step.gradient, step.weights.size(), 0.0F);
    return;
  }
  const auto scale = splat(1 / std::max(static_cast<float>(step.rows), length / kLongestGradient));
  const auto count = static_cast<float>(step.step);
  const auto rate = splat(step.rate * std::sqrt(1 - std::pow(kSquareMemory, count)) /
                          (1 - std::pow(kMeanMemory, count)));
  for (std::size_t row = 0; row < step.inputs; ++row) {
    const auto own = step.weights.subspan(row * kUnits, kUnits);
    const float size =
        std::sqrt(std::transform_reduce(own.begin(), own.end(), own.begin(), 1e-20F));
    const float kept = std::max(0.0F, 1 - step.rate * step.lasso / size);
    for (float& weight : own) weight *= kept;
  }
  for (std::size_t i = 0; i < step.weights.size(); i += kLanes) {
    // The offset keeps an unused weight's moments from going subnormal.
    const auto slope = hn::MulAdd(at(step.gradient, i), scale, splat(1e-15F));
    const auto mean = hn::MulAdd(hn::Sub(at(step.means, i), slope), splat(kMeanMemory), slope);
    const auto square = hn::MulAdd(hn::Mul(slope, slope), splat(1 - kSquareMemory),
                                   hn::Mul(at(step.squares, i), splat(kSquareMemory)));
    const auto weight =
        hn::NegMulAdd(rate, hn::Div(mean, hn::Add(hn::Sqrt(square), splat(1e-6F))),
                      hn::Mul(at(step.weights.data(), i), splat(1 - step.rate * step.decay)));
    const auto average = at(step.average, i);
    hn::StoreU(splat(0), kFloats, step.gradient + i);
    hn::StoreU(mean, kFloats, step.means + i);
    hn::StoreU(square, kFloats, step.squares + i);
    hn::StoreU(weight, kFloats, step.weights.data() + i);
    hn::StoreU(hn::MulAdd(hn::Sub(weight, average), splat(step.averaging), average), kFloats,
               step.average + i);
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
HWY_EXPORT(adam);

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

void take_step(const AdamStep& step) { HWY_DYNAMIC_DISPATCH(adam)(step); }

}  // namespace ergon::kernel
#endif
