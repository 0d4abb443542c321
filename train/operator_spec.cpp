#include "train/solve_job.hpp"

#include <ATen/ExpandUtils.h>

#include "inverse/operators.hpp"
#include "io/cells/cells.hpp"
#include "io/images/images.hpp"

namespace ergon::cli {
namespace {

constexpr double kMostViews = 4096;

bool is_count(std::optional<double> number, double most) {
  return number && *number >= 1 && *number <= most && *number == std::round(*number);
}

Tensor read_mask(const std::filesystem::path& file, const std::vector<std::string>& columns) {
  auto array = io::read_array(file);
  array.align(columns);
  auto mask = array.as_numbers();
  if (array.is_picture && scalar(mask.min()) == scalar(mask.max()))
    throw bad_input(
        "the mask {} is all one colour. Draw the gaps in black: transparency is ignored.",
        file.string());
  if (array.is_picture || scalar(mask.max()) == 255) mask = mask / mask.max();
  if (!columns.empty()) return at::atleast_1d(mask.squeeze());
  const auto image = io::as_image(mask);
  return image.defined() ? image : mask;
}

Tensor read_kernel(const std::filesystem::path& file, bool for_image) {
  const auto array = io::read_array(file);
  auto kernel = array.as_numbers();
  if (!for_image || kernel.dim() < 2)
    return kernel.squeeze().dim() < 2 ? kernel.reshape({1, -1}) : kernel;
  if (!array.is_picture) return kernel;
  // A picture cannot hold a kernel's true scale.
  const auto grey = kernel.dim() == 3 ? kernel.mean(2) : kernel;
  return grey / grey.sum();
}

}  // namespace

OperatorSpec::OperatorSpec(const std::string& text, const std::optional<std::string>& boundary,
                           const std::vector<std::string>& columns)
    : kind_(lower_case(text.substr(0, text.find(':')))) {
  const bool for_image = columns.empty();
  const auto argument = text.substr(std::min(kind_.size() + 1, text.size()));
  const auto number = io::parse_number(argument, {});
  if (kind_ != "blur" && boundary.value_or("reflect") != "reflect")
    throw bad_input("--boundary is for a blur.");
  if (kind_ == "identity" && argument.empty()) return;
  if (kind_ == "mask" && !argument.empty()) {
    forward = make_mask(values_ = read_mask(file = argument, columns));
  } else if (kind_ == "blur" && !argument.empty()) {
    values_ =
        number ? gaussian_kernel(*number, !for_image) : read_kernel(file = argument, for_image);
    choose_blur(boundary.value_or(for_image ? "open" : "reflect"), for_image);
  } else if (kind_ == "downsample" && is_count(number, 256)) {
    forward = make_downsampling(factor_ = std::llround(number.value_or(1)));
  } else if (kind_ == "matrix" && !argument.empty()) {
    auto matrix = io::read_array(file = argument);
    matrix.align(columns);
    forward = make_matrix(values_ = at::atleast_2d(matrix.as_numbers()));
  } else if (kind_ == "fourier" && for_image && !argument.empty()) {
    forward = make_fourier(values_ = read_mask(file = argument, columns).squeeze(0));
  } else if (kind_ == "radon" && for_image && is_count(number, kMostViews)) {
    views_ = std::llround(number.value_or(0));
  } else if (kind_ == "script" && !argument.empty()) {
    forward = load_operator(file = argument);
  } else {
    throw bad_input(
        "--operator {} is none of identity, mask:FILE, blur:FILE, blur:SIGMA, downsample:K (a "
        "whole number up to 256), matrix:FILE and script:FILE.pt; or for images fourier:MASK and "
        "radon:VIEWS (up to 4096).",
        in_quotes(text));
  }
}

void OperatorSpec::choose_blur(const std::string& boundary, bool for_image) {
  is_open_ = boundary == "open";
  if (is_open_ && !for_image) throw bad_input("--boundary open is for images.");
  shrinks_ = is_open_ || boundary == "valid";
  forward = make_blur(values_, shrinks_ ? "valid" : boundary);
  if (const double sum = scalar(values_.sum()); std::abs(sum - 1) > 0.05)
    notices.emplace_back(
        "kernel_sum",
        fmt::format("The kernel sums to {:.3g}, and not 1. It is used as it is.", sum));
}

Tensor OperatorSpec::shown(const Tensor& unknown) const {
  if (!is_open_ || !unknown.defined()) return unknown;
  const auto rows = values_.size(0) - 1;
  const auto columns = values_.size(1) - 1;
  return unknown.narrow(-2, rows / 2, unknown.size(-2) - rows)
      .narrow(-1, columns / 2, unknown.size(-1) - columns);
}

Tensor OperatorSpec::laid_out(const Tensor& observed) const {
  if (views_ == 0) return observed;
  if (observed.dim() != 3 || (observed.size(1) != views_ && observed.size(2) != views_))
    throw bad_input("a sinogram of {} views is (detectors, {}), but the observation is {}.", views_,
                    views_, c10::str(observed.squeeze().sizes()));
  return observed.size(2) == views_ ? observed : observed.mT();
}

Operator OperatorSpec::forward_to(const Tensor& observed) const {
  return views_ > 0 ? make_radon(views_, observed.size(1)) : forward;
}

std::vector<std::int64_t> OperatorSpec::unknown_shape(const Tensor& observed) const {
  if (views_ > 0) return {observed.size(0), observed.size(1), observed.size(1)};
  if (kind_ == "matrix") {
    const auto side = std::llround(std::sqrt(values_.size(-1)));
    if (side * side == values_.size(-1)) return {1, side, side};
  }
  if (kind_ == "matrix" || observed.dim() != 3) return {};
  return {observed.size(0), observed.size(1) * factor_ + (shrinks_ ? values_.size(0) - 1 : 0),
          observed.size(2) * factor_ + (shrinks_ ? values_.size(1) - 1 : 0)};
}

Tensor OperatorSpec::measured(const Tensor& observed) const {
  if (kind_ == "fourier") return sampled_spectrum(values_, observed);
  return kind_ == "mask" && at::is_expandable_to(values_.sizes(), observed.sizes())
             ? observed.masked_fill(values_ == 0, NAN)
             : observed;
}

}  // namespace ergon::cli
