#include "inference/minimiser.hpp"
#include "io/images.hpp"
#include "train/solve_job.hpp"

namespace ergon::cli {
namespace {

namespace fs = std::filesystem;

/// Never JPEG, which would lose a small deviation.
fs::path beside(const fs::path& output, std::string_view part) {
  return fs::path(output).replace_filename(fmt::format("{}_{}.{}", output.stem().string(), part,
                                                       io::is_npy_name(output) ? "npy" : "png"));
}

Tensor image_in(const io::Array& array, const fs::path& path) {
  auto image = io::as_image(array.as_intensities());
  if (!image.defined())
    throw bad_input("{} is {}, and not one image: (H, W), (H, W, 3) or (3, H, W).", path.string(),
                    c10::str(array.values.sizes()));
  return image;
}

/// `shape` is the unknown's, as far as it is known.
Tensor read_clean(const fs::path& path, at::IntArrayRef shape) {
  auto clean = image_in(io::read_array(path), path);
  if (shape.size() == 3 && shape[0] == 3) clean = clean.expand({3, -1, -1});
  if (shape.size() >= 2 && clean.sizes().slice(3 - std::min<std::size_t>(3, shape.size())) != shape)
    throw bad_input("the clean image is {}, but the unknown is {}.", c10::str(clean.sizes()),
                    c10::str(shape));
  if (scalar(clean.max()) > 2)
    throw bad_input("the clean image has values up to {:g}, but images run from 0 to 1.",
                    scalar(clean.max()));
  return clean;
}

void compare(const InverseProblem& problem, const Tensor& clean, Solved& solved) {
  const double quality = psnr(solved.solution.estimate, clean);
  solved.json["psnr"] = quality;
  auto line = fmt::format("{:.2f} dB", quality);
  if (!problem.forward && !problem.observed.isnan().any().item<bool>())
    line += fmt::format(", from {:.2f}", psnr(problem.observed, clean));
  solved.lines.emplace_back("PSNR", line);
}

/// An array comes back with its axes as they were.
void write_images(const SolveJob& job, const io::Array& like, Solved& solved) {
  const auto& solution = solved.solution;
  const bool is_first = like.values.dim() == 3 && !io::has_channels_last(like.values);
  const auto write = [&](const fs::path& path, const Tensor& image, bool sixteen_bits) {
    (is_first && io::is_npy_name(path)) ? io::write_npy(path, image)
                                        : write_image(path, image, {.sixteen_bits = sixteen_bits});
  };
  write(job.output, solution.estimate, like.values.scalar_type() == at::kUInt16);
  if (!job.options.posterior) return;
  for (const auto& [part, member] : kSpreads) {
    write(beside(job.output, part), solution.*member, /*sixteen_bits=*/true);
    solved.json[part] = beside(job.output, part).string();
  }
  if (!job.draws.empty())
    io::write_npy(job.draws,
                  is_first ? solution.draws : solution.draws.permute({0, 2, 3, 1}).squeeze(3));
}

}  // namespace

Solved solve_image(SolveJob job, const ImagePrior& prior, const OperatorSpec& spec,
                   Console& console) {
  io::require_image_name(job.output);
  for (const auto& [part, member] : kSpreads) {
    if (!job.options.posterior) break;
    require_writable(beside(job.output, part));
    job.protect_inputs(spec, beside(job.output, part));
  }
  job.read_noise({});
  const auto array = io::read_array(job.observed, job.format);
  const bool is_image =
      spec.gives_images() || array.is_picture || io::as_image(array.values).defined();
  auto observed = is_image ? io::as_image(array.values) : array.values;
  if (spec.gives_images() || array.is_picture) observed = image_in(array, job.observed);
  if (spec.gives_images() && scalar(observed.nan_to_num(0).max()) <= io::kDarkImage)
    console.notice(io::kDarkNotice);
  job.problem.observed = spec.measured(observed);
  if (job.problem.shape.empty()) job.problem.shape = spec.unknown_shape(observed);
  if (job.problem.deviations.defined() && is_image &&
      io::as_image(job.problem.deviations).defined())
    job.problem.deviations =
        io::as_image(job.problem.deviations)
            .repeat({job.problem.deviations.dim() == 2 ? observed.size(0) : 1, 1, 1});
  const auto clean = job.clean.empty() ? Tensor() : read_clean(job.clean, job.problem.shape);

  Solved solved{.solution = solve(prior, job.problem, job.options)};
  const auto& solution = solved.solution;
  solved.lines = report::findings(solution);
  if (clean.defined()) compare(job.problem, clean, solved);
  write_images(job, array, solved);
  if (job.report.empty()) return solved;
  std::vector<std::pair<std::string, Tensor>> pictures;
  if (clean.defined()) pictures.emplace_back("The clean image", clean);
  if (is_image && observed.size(2) > 1)
    pictures.emplace_back("The observation", job.problem.observed);
  write_file(job.report,
             report::render(prior, solution, pictures, solved.lines,
                            {.title = job.output.filename().string(), .phrase = as_flags}));
  return solved;
}

}  // namespace ergon::cli
