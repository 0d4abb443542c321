#include "core/text/names.hpp"
#include "inference/diagnostics.hpp"
#include "io/images/images.hpp"
#include "optimise/minimiser.hpp"
#include "train/solve_job.hpp"

namespace ergon::cli {
namespace {

namespace fs = std::filesystem;

/// Never JPEG, which would lose a small deviation.
fs::path beside(const fs::path& output, std::string_view part) {
  const bool is_kept = io::is_npy_name(output) || io::is_tiff_name(output);
  return fs::path(output).replace_filename(
      fmt::format("{}_{}{}", output.stem().string(), part,
                  is_kept ? lower_case(output.extension().string()) : ".png"));
}

/// One array, or each page of a stack.
std::vector<io::Array> pages_of(const io::Array& array) {
  if (!array.is_stack()) return {array};
  std::vector<io::Array> pages;
  for (const auto& page : array.values.unbind())
    pages.push_back({.values = page, .is_picture = true});
  return pages;
}

Tensor image_in(const io::Array& array, const fs::path& path) {
  auto image = io::as_image(array.as_intensities());
  if (!image.defined())
    throw bad_input("{} is {}, and not one image: (H, W), (H, W, 3) or (3, H, W).", path.string(),
                    c10::str(array.values.sizes()));
  return image;
}

/// `shape` is the unknown's, as far as it is known.
Tensor checked_clean(const io::Array& array, const fs::path& path, at::IntArrayRef shape) {
  auto clean = image_in(array, path);
  if (shape.size() == 3 && shape[0] == 3) clean = clean.expand({3, -1, -1});
  if (shape.size() >= 2 && clean.sizes().slice(3 - std::min<std::size_t>(3, shape.size())) != shape)
    throw bad_input("the clean image is {}, but the unknown is {}.", c10::str(clean.sizes()),
                    c10::str(shape));
  if (scalar(clean.max()) > 2)
    throw bad_input("the clean image has values up to {:g}, but images run from 0 to 1.",
                    scalar(clean.max()));
  return clean;
}

/// As `[C, H, W]`, if it has an image's axes.
Tensor observation_in(const io::Array& array, const SolveJob& job, const OperatorSpec& spec,
                      Console& console) {
  auto observed = io::as_image(array.values);
  if (spec.gives_sums() && array.is_picture && !array.values.is_floating_point() &&
      !job.problem.peak)
    throw bad_input(
        "{} is a picture of whole numbers, which has lost the scale of a sinogram's sums. Save it "
        "as .npy, or as a TIFF of floats.",
        job.observed.string());
  // Counts are as the file has them, and never over its full scale.
  const bool is_scaled =
      !job.problem.peak && !array.values.is_complex() && (spec.gives_images() || array.is_picture);
  if (is_scaled || (spec.gives_images() && !observed.defined()))
    observed = image_in(array, job.observed);
  if (!observed.defined()) observed = array.values;
  observed = spec.laid_out(observed.is_complex() ? observed : observed.to(at::kFloat));
  if (is_scaled && spec.gives_images() && scalar(observed.nan_to_num(0).max()) <= io::kDarkImage)
    console.notice("dark_images", io::kDarkNotice);
  return observed;
}

/// One image's problem and solution.
struct Restoration {
  Tensor observed;  // Undefined unless it can be shown as a picture.
  Tensor clean;
  Solution solution;
};

Restoration restore(SolveJob job, const ImagePrior& prior, const OperatorSpec& spec,
                    const io::Array& array, const io::Array* truth, Console& console) {
  auto& problem = job.problem;
  const bool is_image = io::as_image(array.values).defined();
  const auto observed = observation_in(array, job, spec, console);
  problem.forward = spec.forward_to(observed);
  problem.observed = spec.measured(observed);
  if (spec.is_open() && !problem.shape.empty() && problem.shape != observed.sizes() &&
      problem.shape != observed.sizes().slice(1))
    throw bad_input("--shape is {}, but a blur of that is not {}. Leave it out.",
                    c10::str(at::IntArrayRef(problem.shape)), c10::str(observed.sizes()));
  if (problem.shape.empty() || spec.is_open()) problem.shape = spec.unknown_shape(observed);
  if (problem.deviations.defined() && is_image && io::as_image(problem.deviations).defined())
    problem.deviations = io::as_image(problem.deviations)
                             .repeat({problem.deviations.dim() == 2 ? observed.size(0) : 1, 1, 1});
  const auto clean =
      truth == nullptr
          ? Tensor()
          : checked_clean(*truth, job.clean, spec.is_open() ? observed.sizes() : problem.shape);

  auto solution = solve(prior, problem, job.options);
  for (auto* part :
       {&solution.estimate, &solution.deviation, &solution.low, &solution.high, &solution.draws})
    *part = spec.shown(*part);
  const bool is_picture = is_image && observed.size(2) > 1 && !observed.is_complex();
  // Counts and sinograms are not on an image's scale.
  const double white = is_picture && !spec.gives_images()
                           ? std::max(1.0, scalar(observed.nan_to_num(0).max()))
                           : problem.peak.value_or(1);
  return {.observed = is_picture ? problem.observed / white : Tensor(),
          .clean = clean,
          .solution = solution};
}

/// A stack's solution: its tensors gain a first axis, and its figures are the worst page's or the
/// total.
Solution stacked(const std::vector<Restoration>& pages) {
  auto all = pages[0].solution;
  for (const auto& page : std::span(pages).subspan(1)) {
    const auto& own = page.solution;
    all.objective += own.objective;
    all.steps = std::max(all.steps, own.steps);
    all.misfit = std::max(all.misfit, own.misfit);
    if (own.stop_reason != StopReason::converged) all.stop_reason = own.stop_reason;
    all.chains = worst_of(all.chains, own.chains);
    std::ranges::copy_if(own.notices, std::back_inserter(all.notices), [&](const auto& notice) {
      return std::ranges::count(all.notices, notice) == 0;
    });
  }
  for (const auto part :
       {&Solution::estimate, &Solution::deviation, &Solution::low, &Solution::high}) {
    std::vector<Tensor> images(pages.size());
    std::ranges::transform(pages, images.begin(),
                           [&](const auto& page) { return page.solution.*part; });
    if ((all.*part).defined()) all.*part = at::stack(images);
  }
  return all;
}

void compare(const std::vector<Restoration>& pages, bool is_denoising, Solved& solved) {
  double before = 0;
  double after = 0;
  for (const auto& [observed, clean, solution] : pages) {
    is_denoising = is_denoising && observed.defined() && !observed.isnan().any().item<bool>();
    after += psnr(solution.estimate, clean) / static_cast<double>(pages.size());
    if (is_denoising) before += psnr(observed, clean) / static_cast<double>(pages.size());
  }
  solved.json["psnr"] = after;
  solved.lines.emplace_back(
      "PSNR",
      fmt::format("{:.2f} dB{}", after, is_denoising ? fmt::format(", from {:.2f}", before) : ""));
}

/// An array comes back with its axes as they were, and a picture with its depth.
void write_images(const SolveJob& job, const io::Array& like, Solved& solved) {
  const auto& solution = solved.solution;
  const bool is_first = like.values.dim() == 3 && !io::has_channels_last(like.values);
  const auto laid_out = [&](const Tensor& images) {
    return is_first ? images : images.movedim(-3, -1).squeeze(-1);
  };
  const auto write = [&](const fs::path& path, const Tensor& images, at::ScalarType type) {
    if (io::is_npy_name(path)) {
      io::write_npy(path, laid_out(like.is_stack() ? images : images[0]));
    } else if (io::is_tiff_name(path)) {
      io::write_tiff(path, images, path == job.output ? type : at::kFloat);
    } else {
      write_image(path, images[0], {.sixteen_bits = type == at::kUInt16});
    }
  };
  write(job.output, solution.estimate, like.values.scalar_type());
  if (!job.options.posterior) return;
  for (const auto& [part, member] : kSpreads) {
    write(beside(job.output, part), solution.*member, at::kUInt16);
    solved.json[part] = beside(job.output, part).string();
  }
  if (!job.draws.empty()) io::write_npy(job.draws, laid_out(solution.draws));
}

void check_outputs(const SolveJob& job, const OperatorSpec& spec, bool is_stack) {
  io::require_image_name(job.output);
  if (is_stack && !io::is_tiff_name(job.output) && !io::is_npy_name(job.output))
    throw bad_input("{} is a stack, so the output must be .tif or .npy.", job.observed.string());
  if (is_stack && (!job.report.empty() || !job.draws.empty()))
    throw bad_input("--report and --draws-file are for one image, and {} is a stack.",
                    job.observed.string());
  for (const auto& [part, member] : kSpreads) {
    if (!job.options.posterior) break;
    require_writable(beside(job.output, part));
    job.protect_inputs(spec, beside(job.output, part));
  }
}

}  // namespace

Solved solve_image(SolveJob job, const ImagePrior& prior, const OperatorSpec& spec,
                   Console& console) {
  const auto array = io::read_array(job.observed, job.format, /*may_be_complex=*/true);
  check_outputs(job, spec, array.is_stack());
  job.read_noise({});
  const auto observations = pages_of(array);
  const auto truths =
      job.clean.empty() ? std::vector<io::Array>() : pages_of(io::read_array(job.clean));
  if (!truths.empty() && truths.size() != observations.size())
    throw bad_input("the clean file has {} images, but the observed one has {}.", truths.size(),
                    observations.size());
  std::vector<Restoration> pages;
  for (const auto& page : observations) {
    // A stack with pages left out would pass for a whole one.
    if (Console::interrupted() && !pages.empty())
      throw Error(Error::Kind::interrupted, "interrupted.");
    pages.push_back(
        restore(job, prior, spec, page, truths.empty() ? nullptr : &truths[pages.size()], console));
  }

  Solved solved{.solution = stacked(pages)};
  solved.lines = report::findings(solved.solution);
  if (!truths.empty()) compare(pages, spec.is_identity(), solved);
  write_images(job, array, solved);
  if (job.report.empty()) return solved;
  std::vector<std::pair<std::string, Tensor>> pictures;
  if (pages[0].clean.defined()) pictures.emplace_back("The clean image", pages[0].clean);
  if (pages[0].observed.defined()) pictures.emplace_back("The observation", pages[0].observed);
  write_file(job.report,
             report::render(prior, pages[0].solution, pictures, solved.lines,
                            {.title = job.output.filename().string(), .phrase = as_flags}));
  return solved;
}

}  // namespace ergon::cli
