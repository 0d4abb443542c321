// The network of one variable of an autoregression, forwards and backwards. Highway includes this
// once for each instruction set.
#if defined(ERGON_VARIABLE_NETWORK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_VARIABLE_NETWORK_INL
#undef ERGON_VARIABLE_NETWORK_INL
#else
#define ERGON_VARIABLE_NETWORK_INL
#endif

#include "kernels/product-inl.hpp"
#include "kernels/variables-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// One variable's network on a group of rows: h = silu(inputs), then h + silu(W h), then the
/// outputs.
template <class Real>
class VariableNetwork {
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
    head.prepare(*own_, count_, columns_);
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
  static constexpr std::size_t kColumnStep = 16;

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
      // Only float32 goes backwards.
      if (std::is_same_v<Real, float>)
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

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
