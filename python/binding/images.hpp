#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include "archive/script_potential.hpp"
#include "inverse/operators.hpp"
#include "python/binding/handle.hpp"

// Priors over images.
namespace ergon::python {

using Numbers = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

inline Tensor copy_of(const Numbers& x) {
  return at::from_blob(const_cast<double*>(x.data()), {x.shape_ptr(), x.ndim()}, at::kDouble)
      .clone();
}

inline std::vector<Tensor> images_of(const std::vector<Numbers>& arrays) {
  std::vector<Tensor> images;
  images.reserve(arrays.size());
  for (const auto& array : arrays) images.push_back(copy_of(array).to(at::kFloat));
  return images;
}

/// An operator that Python computes, by any array library. `call(x)` gives its result, and a
/// function from that result's slopes to those of x.
struct InPython : torch::autograd::Function<InPython> {
  struct Adjoint final : torch::CustomClassHolder {
    Adjoint() = default;
    Adjoint(const Adjoint&) = delete;
    Adjoint& operator=(const Adjoint&) = delete;
    ~Adjoint() override {
      const nb::gil_scoped_acquire with_gil;
      call.reset();
    }
    nb::object call;
  };

  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& x,
                        nb::handle call) {
    const nb::gil_scoped_acquire with_gil;
    const auto both = call(as_array(x));
    const auto adjoint = c10::make_intrusive<Adjoint>();
    adjoint->call = both[1];
    context->saved_data["adjoint"] = c10::IValue::make_capsule(adjoint);
    return copy_of(nb::cast<Numbers>(both[0])).to(x.dtype());
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& slopes) {
    const auto held = context->saved_data["adjoint"].toCapsule();
    const nb::gil_scoped_acquire with_gil;
    const auto result = dynamic_cast<const Adjoint&>(*held).call(as_array(slopes[0]));
    return {copy_of(nb::cast<Numbers>(result)).to(slopes[0].dtype()), Tensor()};
  }
};

/// A complex observation or result comes as two values along a last axis.
inline nb::dict solve_image(const Handle& self, const Numbers& observed, bool is_complex,
                            nb::handle forward, const std::vector<std::int64_t>& shape,
                            const std::optional<Numbers>& deviations, std::optional<double> peak,
                            const nb::dict& solving, nb::handle listener) {
  auto options = options_from<SolveOptions>(solving);
  options.progress = telling(listener);
  const auto whole = [is_complex](const Tensor& parts) {
    return is_complex ? at::view_as_complex(parts) : parts;
  };
  InverseProblem problem{.observed = whole(copy_of(observed)),
                         .deviations = deviations ? copy_of(*deviations) : Tensor(),
                         .shape = shape,
                         .peak = peak};
  if (nb::isinstance<Operator>(forward)) {
    problem.forward = nb::cast<Operator>(forward);
  } else if (!forward.is_none()) {
    problem.forward = [&](const Tensor& x) { return whole(InPython::apply(x, forward)); };
  }
  const auto solution =
      released(self.threads, [&] { return solve(self.prior(), problem, options); });
  nb::dict parts;
  for (const auto& [name, part] :
       {std::pair("estimate", solution.estimate), std::pair("deviation", solution.deviation),
        std::pair("low", solution.low), std::pair("high", solution.high),
        std::pair("draws", solution.draws)})
    parts[name] = part.defined() ? as_array(part) : nb::none();
  parts["misfit"] = solution.misfit;
  parts["notices"] = std::vector<std::string>(solution.notices.begin(), solution.notices.end());
  return parts;
}

inline Handle train_images(const std::vector<Numbers>& arrays, std::vector<std::string> labels,
                           const nb::dict& training, std::optional<int> threads,
                           nb::handle listener) {
  auto options = options_from<TrainOptions>(training);
  options.labels = std::move(labels);
  options.progress = telling(listener);
  const auto images = images_of(arrays);
  return {.model = released(threads, [&] {
            const auto own = take_own_potential(options);
            return own ? train_on_images(images, own, options) : train_on_images(images, options);
          })};
}

inline void bind_images(nb::module_& module, nb::class_<Handle>& handle) {
  const nb::class_<Operator> built_in(module, "Operator");
  module.def("fourier", [](const Numbers& mask) { return make_fourier(copy_of(mask)); });
  module.def("sampled_spectrum", [](const Numbers& mask, const Numbers& parts) {
    return as_array(
        at::view_as_real(sampled_spectrum(copy_of(mask), at::view_as_complex(copy_of(parts)))));
  });
  module.def("radon", make_radon);
  module.def("train_images", train_images, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg());
  for (const auto& own : {std::pair("image_energy", &ImagePrior::energy),
                          std::pair("image_anomaly", &ImagePrior::anomaly),
                          std::pair("anomaly_map", &ImagePrior::anomaly_map)}) {
    handle.def(own.first, [call = own.second](const Handle& self, const Numbers& x) {
      return as_array(released(self.threads, [&] { return (self.prior().*call)(copy_of(x)); }));
    });
  }
  handle
      .def(
          "sample_images",
          [](const Handle& self, std::int64_t count, std::uint64_t seed,
             const std::optional<std::string>& label) {
            return as_array(
                released(self.threads, [&] { return self.prior().sample(count, seed, label); }));
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("solve_image", solve_image, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace ergon::python
