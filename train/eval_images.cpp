#include "train/eval_images.hpp"

#include "archive/parts.hpp"
#include "core/errors.hpp"
#include "ergon/io.hpp"
#include "image/model.hpp"
#include "inference/calibrations.hpp"
#include "io/arrays.hpp"
#include "io/images.hpp"

namespace ergon::cli {

Outcome evaluate_images(const ImagePrior& prior, const std::filesystem::path& data,
                        const std::filesystem::path& output, Console& console) {
  Console::catch_interrupts();
  std::vector<std::string> names;
  std::vector<double> energies;
  std::vector<double> sizes;
  const auto notices = each_image(data, [&](const std::string& name, const Tensor& image) {
    const auto x = image.size(0) < prior.channels() ? image.expand({3, -1, -1}) : image;
    try {
      if (!std::isfinite(energies.emplace_back(scalar(prior.energy(x.unsqueeze(0))))))
        throw bad_input("its energy is not finite.");
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("{}: {}", name, error.what()));
    }
    sizes.push_back(static_cast<double>(x.numel()));
    names.push_back(name);
    console.step("scoring images", std::ssize(names));
  });
  for (const auto& notice : notices) console.notice(notice);

  const auto energy = at::tensor(energies);
  const auto each = energy / at::tensor(sizes);
  if (!output.empty()) {
    const auto& held_out = Parts::of(prior).held_out_energies;
    const auto p_values = held_out.numel() == 0
                              ? at::full_like(each, NAN)
                              : share_as_high(held_out, each.to(at::kFloat)).to(at::kDouble);
    const auto rows = at::stack({energy, at::full_like(energy, NAN), p_values, each,
                                 at::arange(energy.size(0), at::kDouble)},
                                1);
    write_table(output, {"energy", "log_density", "p_value", "energy_per_value", "image"}, rows,
                io::is_npy_name(output) ? Levels() : Levels{{}, {}, {}, {}, names});
  }
  return {.text = fmt::format(
              "{} images, mean energy {:.4f} a value. An image prior has no likelihood.\n",
              names.size(), scalar(each.mean())),
          .json = {{"rows", names.size()},
                   {"energy_per_value", scalar(each.mean())},
                   {"log_likelihood", nullptr},
                   {"log_z", nullptr},
                   {"log_z_error", nullptr},
                   {"log_z_trusted", false}}};
}

}  // namespace ergon::cli
