#include "inverse/operators.hpp"

#include <ATen/ExpandUtils.h>

#include "archive/script_potential.hpp"
#include "core/errors.hpp"

namespace ergon {
namespace {

void require_finite(const Tensor& values, std::string_view name) {
  if (!values.isfinite().all().item<bool>())
    throw bad_input("the {} has a value that is missing or infinite.", name);
}

std::string shape_of_one(const Tensor& batch) { return c10::str(batch.sizes().slice(1)); }

/// Rows become images that are one pixel high.
Tensor as_planes(const Tensor& x) { return x.dim() == 2 ? x.unsqueeze(1).unsqueeze(1) : x; }
Tensor shaped_like(const Tensor& planes, const Tensor& x) {
  return x.dim() == 2 ? planes.flatten(1) : planes;
}

/// Lengthens an axis by `extra`, around where a kernel's centre falls.
Tensor extend(const Tensor& x, std::int64_t axis, std::int64_t extra, std::string_view boundary) {
  if (boundary == "valid") return x;
  const auto size = x.size(axis);
  const auto places = at::arange(size + extra) - extra / 2;
  if (boundary == "circular") return x.index_select(axis, places.remainder(size));
  const auto folded = places.remainder(2 * size);
  const auto mirrored = x.index_select(axis, folded.minimum(2 * size - 1 - folded));
  const auto is_inside = (places >= 0) & (places < size);
  return boundary == "zero" ? mirrored * (axis == 2 ? is_inside.unsqueeze(1) : is_inside)
                            : mirrored;
}

/// A length at least as great whose transform is quick.
std::int64_t smooth_length(std::int64_t length) {
  const auto unit =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length) / 16 + 1));
  return (length + unit - 1) / unit * unit;
}

}  // namespace

Operator make_mask(const Tensor& mask) {
  require_finite(mask, "mask");
  return [mask](const Tensor& x) {
    if (!at::is_expandable_to(mask.sizes(), x.sizes().slice(1)))
      throw bad_input("the mask is {}, but the unknown is {}.", c10::str(mask.sizes()),
                      shape_of_one(x));
    return x * mask.to(x.dtype());
  };
}

std::vector<std::string> boundary_names() {
  return {"open", "reflect", "circular", "zero", "valid"};
}

Operator make_blur(const Tensor& kernel, const std::string& boundary) {
  require_finite(kernel, "kernel");
  if (kernel.dim() != 2)
    throw bad_input("a blur's kernel must be [h, w], but it is {}.", c10::str(kernel.sizes()));
  return [kernel, boundary, spectrum = Tensor(),
          size = std::array<std::int64_t, 2>()](const Tensor& x) mutable {
    const auto planes = as_planes(x);
    const auto rows = kernel.size(0) - 1;
    const auto columns = kernel.size(1) - 1;
    if (rows >= planes.size(2) ||
        (columns >= planes.size(3) && (x.dim() > 2 || boundary == "valid")))
      throw bad_input("the kernel is {}, which is larger than the unknown, {}.",
                      c10::str(kernel.sizes()), shape_of_one(x));
    const auto extended = extend(extend(planes, 2, rows, boundary), 3, columns, boundary);
    const std::array wanted{smooth_length(extended.size(2)), smooth_length(extended.size(3))};
    if (std::exchange(size, wanted) != wanted) spectrum = at::fft_rfft2(kernel.to(x.dtype()), size);
    const auto blurred = at::fft_irfft2(at::fft_rfft2(extended, size) * spectrum, size);
    return shaped_like(blurred.slice(2, rows, extended.size(2)).slice(3, columns, extended.size(3)),
                       x);
  };
}

Tensor gaussian_kernel(double deviation, bool is_flat) {
  if (std::isnan(deviation) || deviation <= 0 || deviation > 100)
    throw bad_input("a blur's deviation must be above 0 and at most 100, but it is {}.", deviation);
  const auto reach = std::llround(std::ceil(4 * deviation));
  const auto line =
      (at::arange(-reach, reach + 1, at::kDouble) / deviation).square().div(-2).softmax(0);
  return is_flat ? line.unsqueeze(0) : line.outer(line);
}

Operator make_downsampling(std::int64_t factor) {
  return [factor](const Tensor& x) {
    const std::array block{x.dim() == 2 ? 1 : factor, factor};
    const auto planes = as_planes(x);
    if (planes.size(2) % block[0] != 0 || planes.size(3) % block[1] != 0)
      throw bad_input("the unknown is {}, which does not divide into blocks of {}.",
                      shape_of_one(x), factor);
    return shaped_like(at::avg_pool2d(planes, block), x);
  };
}

Operator make_matrix(const Tensor& matrix) {
  require_finite(matrix, "matrix");
  return [own = matrix](const Tensor& x) mutable {
    if (own.dim() != 2 || own.size(1) != x.flatten(1).size(1))
      throw bad_input(
          "the matrix is {}, but it needs a column for each value of the unknown, which is {}.",
          c10::str(own.sizes()), shape_of_one(x));
    own = own.to(x.dtype());
    return at::linear(x.flatten(1), own);
  };
}

Operator make_fourier(const Tensor& mask) {
  require_finite(mask, "mask");
  if (mask.dim() != 2)
    throw bad_input("a mask of frequencies must be [H, W], but it is {}.", c10::str(mask.sizes()));
  const auto share_near_zero = [](const Tensor& taken) {
    return scalar(
        (taken.roll({2, 2}, {0, 1}).slice(0, 0, 5).slice(1, 0, 5) != 0).mean(at::kDouble));
  };
  if (scalar(mask[0][0]) == 0 &&
      share_near_zero(at::fft_ifftshift(mask)) > 0.5 + share_near_zero(mask))
    throw bad_input(
        "the mask has the zero frequency in its middle, but it must come first, as NumPy's fft2 "
        "has it. Apply ifftshift to the mask, and to the observation if that is centred too.");
  return [mask](const Tensor& x) {
    if (x.dim() != 4 || x.sizes().slice(2) != mask.sizes())
      throw bad_input("the mask is {}, but the unknown is {}.", c10::str(mask.sizes()),
                      shape_of_one(x));
    return at::fft_fft2(x, {}, {-2, -1}, "ortho") * mask.to(x.dtype());
  };
}

Tensor sampled_spectrum(const Tensor& mask, const Tensor& observed) {
  constexpr double kManyZeros = 0.25;  // A simple scene with no noise has some of its own.
  if (observed.dim() != 3 || observed.sizes().slice(1) != mask.sizes())
    throw bad_input("the mask is {}, but the observation is {}. They must have one shape.",
                    c10::str(mask.sizes()), c10::str(observed.squeeze().sizes()));
  if (!observed.is_complex())
    throw bad_input(
        "the observation is real, but a spectrum is complex. Give both of its parts, as a complex "
        "array.");
  const auto power = observed.abs().nan_to_num(0).sum(0);
  const double middle = scalar(at::fft_ifftshift(power)[0][0]);
  if (middle == scalar(power.max()) && middle > 2 * scalar(power[0][0]))
    throw bad_input(
        "the observation has the zero frequency in its middle, but it must come first, as NumPy's "
        "fft2 has it. Apply ifftshift to it, and to a centred mask. If the image was centred too, "
        "as scanners have it, then apply fftshift to the result.");
  const auto is_empty = (observed == 0).all(0);
  if (const double share = scalar((is_empty & (mask != 0)).sum() / (mask != 0).sum());
      share > kManyZeros && !is_empty.all().item<bool>())
    throw bad_input(
        "the observation is zero at {:.0f}% of the frequencies that the mask takes. Was it made "
        "with another mask, or is one of them shifted? If you simulated it, add the noise.",
        100 * share);
  return observed.masked_fill(mask == 0, NAN);
}

Operator load_operator(const std::filesystem::path& path) {
  return [module = load_module(path, "the operator"),
          type = at::ScalarType::Undefined](const Tensor& x) mutable {
    if (std::exchange(type, x.scalar_type()) != x.scalar_type()) {
      const auto convert = [&](const Tensor& tensor) {
        if (tensor.is_floating_point()) tensor.requires_grad_(false).set_data(tensor.to(type));
      };
      for (const auto& attribute : module.attributes()) {
        if (attribute.isTensor()) convert(attribute.toTensor());
      }
    }
    return call_module(module, x, "the operator");
  };
}

}  // namespace ergon
