#pragma once

#include <filesystem>

#include "io/images/arrays.hpp"
#include "train/command.hpp"

namespace ergon::cli {

/// What --operator names.
class OperatorSpec {
 public:
  /// Reads any file that it names. The unknown is an image if it has no `columns`.
  OperatorSpec(const std::string& text, const std::optional<std::string>& boundary,
               const std::vector<std::string>& columns);

  /// An image's observation as the operator gives it. Throws if it cannot be that.
  [[nodiscard]] Tensor laid_out(const Tensor& observed) const;
  /// `forward`, or for a sinogram the operator with as many detectors as it has.
  [[nodiscard]] Operator forward_to(const Tensor& observed) const;

  /// The C, H and W of the unknown that gives such an observation, or none if that is not plain.
  [[nodiscard]] std::vector<std::int64_t> unknown_shape(const Tensor& observed) const;

  /// The part of `[..., H, W]` that the user gets: under an open blur, what the observation shows.
  [[nodiscard]] Tensor shown(const Tensor& unknown) const;
  [[nodiscard]] bool is_identity() const { return kind_ == "identity"; }
  [[nodiscard]] bool gives_sums() const { return views_ > 0; }
  [[nodiscard]] bool is_open() const { return is_open_; }

  /// Whether a row's observation has a value for each of its columns.
  [[nodiscard]] bool keeps_columns() const { return gives_images() && factor_ == 1 && !shrinks_; }

  /// Whether an image's observation is an image too, whatever its shape.
  [[nodiscard]] bool gives_images() const {
    return kind_ != "matrix" && kind_ != "script" && kind_ != "fourier" && views_ == 0;
  }

  /// With NaN where a mask is zero, so that it does not matter what the file has there.
  [[nodiscard]] Tensor measured(const Tensor& observed) const;

  Operator forward = nullptr;
  Notices notices;
  std::filesystem::path file;  ///< Empty if it names none.

 private:
  void choose_blur(const std::string& boundary, bool for_image);

  std::string kind_;
  Tensor values_;  // The mask, the kernel or the matrix.
  std::int64_t factor_ = 1;
  std::int64_t views_ = 0;
  bool shrinks_ = false;
  bool is_open_ = false;
};

/// What a posterior writes beside its mean, by suffix.
inline constexpr std::array kSpreads{std::pair("std", &Solution::deviation),
                                     std::pair("low", &Solution::low),
                                     std::pair("high", &Solution::high)};

/// What the solve command was asked for.
struct SolveJob {
  /// Into `problem`. `columns` are the observation's, if it has names.
  void read_noise(const std::vector<std::string>& columns);

  /// Throws if `written` would replace any input, even one that an argument names indirectly.
  void protect_inputs(const OperatorSpec& spec, const std::filesystem::path& written) const;

  std::filesystem::path observed;
  std::filesystem::path output;
  std::filesystem::path covariance;
  std::filesystem::path clean;
  std::filesystem::path report;
  std::filesystem::path draws;
  std::string noise;
  TextFormat format;
  InverseProblem problem;
  SolveOptions options;
};

/// A solution whose files are written.
struct Solved {
  Solution solution;
  std::vector<report::Finding> lines = {};
  nlohmann::json json = nlohmann::json::object();  ///< The keys that only this kind of problem has.
};

Solved solve_image(SolveJob job, const ImagePrior& prior, const OperatorSpec& spec,
                   Console& console);
Solved solve_rows(SolveJob job, const Model& model, const OperatorSpec& spec, Console& console);

}  // namespace ergon::cli
