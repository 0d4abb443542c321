#pragma once

#include <torch/nn/module.h>

#include "columns/transform_choice.hpp"
#include "core/catalogue.hpp"

namespace ergon {

class Checkpoint;

/// The cells that a model is given and does not model: a predictor's inputs, or a log's time.
struct GivenCells {
  Tensor x;  ///< Training rows, with every column.
  std::vector<ColumnSpec> columns;
  std::vector<std::int64_t> places;  ///< Of the given ones.
  /// The columns that later rows pass by nature, and one whose levels may be new by nature.
  std::vector<std::int64_t> calendar = {};
  std::int64_t group = -1;
  Tensor independent = {};  ///< Rows like `x`, but only one of each group or set of copies.
  bool are_groups = false;
  bool takes_values = false;  ///< Whether a number's repeated values may be features.
};

/// Some of the numbers that make up a context.
class Features : public torch::nn::Module {
 public:
  /// Sets its buffers, which loading replaces.
  virtual void fit(const GivenCells& given, Notices& notices) = 0;

  /// `[N, F]`, each of about unit size, of float64 rows. A cell that is missing or is not given is
  /// NaN, and NaN in the result counts as 0. It is traced.
  [[nodiscard]] virtual Tensor forward(const Tensor& x) const = 0;

  /// Whether each feature reads each of so many columns, as `[columns or 1, F or 1]`.
  [[nodiscard]] virtual Tensor readers(std::int64_t /*columns*/) const {
    return at::ones({1, 1}, at::kBool);
  }

  /// `[F or 1]`: each feature's commonest value, at which it costs a prediction no time.
  [[nodiscard]] virtual Tensor usual() const { return at::zeros({1}, at::kDouble); }
};

struct FeatureKind {
  std::string_view name;
  std::shared_ptr<Features> (*make)() = nullptr;
  bool suits_time = true;  ///< Whether logs have it too, and not predictors alone.
};

std::vector<FeatureKind> feature_kinds();

/// A list of features, side by side.
class Context final : public torch::nn::Module {
 public:
  /// Of the columns at `places`.
  explicit Context(std::vector<std::string> names = {},
                   const std::vector<std::int64_t>& places = {}, std::int64_t columns = 0);

  /// With every kind that suits, or with those of a run that `checkpoint` resumes.
  static std::shared_ptr<Context> fit(const GivenCells& given, bool is_in_time,
                                      Checkpoint& checkpoint, Notices& notices);

  /// `[N, C]`, after any columns that come `first`.
  [[nodiscard]] Tensor forward(const Tensor& x, const Tensor& first = {}) const;
  /// `[columns, C]`, as `Features::readers`.
  [[nodiscard]] Tensor readers() const;
  /// `[C]`, as `Features::usual`.
  [[nodiscard]] Tensor usual() const;
  /// `[C]`: the context of a row with no cells.
  [[nodiscard]] Tensor blank() const { return forward(no_cells())[0]; }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] const Features& named(std::string_view name) const {
    return *features_.at(std::ranges::find(names_, name) - names_.begin());
  }

 private:
  [[nodiscard]] Tensor no_cells() const {
    return at::full({1, is_hidden_.numel()}, NAN, at::kDouble);
  }

  std::vector<std::string> names_;
  std::vector<std::shared_ptr<Features>> features_;
  Tensor is_hidden_;
};

}  // namespace ergon
