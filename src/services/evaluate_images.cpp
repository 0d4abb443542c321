#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "image/model.hpp"
#include "io/images/images.hpp"
#include "io/table_writer.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockValues = 1 << 16;
constexpr double kAlarm = 2;  // The anomaly that one normal image in a hundred reaches.

/// Scores images as they come, in blocks of one size.
class ImageScores {
 public:
  ImageScores(const ImagePrior& prior, bool keeps_maps) : prior_(&prior), keeps_maps_(keeps_maps) {}

  void add(const std::string& name, const Tensor& image) {
    const auto x = image.size(0) < prior_->channels() ? image.expand({3, -1, -1}) : image;
    if (!waiting_.empty() &&
        (!x.is_same_size(waiting_[0]) || std::ssize(waiting_) * x.numel() > kBlockValues))
      flush();
    waiting_.push_back(x);
    names.push_back(name);
  }

  void flush() {
    const auto x = at::stack(std::exchange(waiting_, {}));
    const auto first = std::ssize(names) - x.size(0);
    try {
      score(x, first);
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("{}: {}", names[first], error.what()));
    }
    const auto is_bad = ~rows.back().select(1, 0).isfinite();
    if (is_bad.any().item<bool>())
      throw bad_input("{}: its energy is not finite.",
                      names[first + is_bad.nonzero()[0].item<std::int64_t>()]);
  }

  std::vector<std::string> names;
  std::vector<Tensor> rows;
  std::vector<Tensor> maps;

 private:
  void score(const Tensor& x, std::int64_t first) {
    const auto energies = prior_->energy(x).to(at::kDouble);
    const auto unknown = at::full_like(energies, NAN);
    const auto found = prior_->stored().strangeness(x).value_or(
        Strangeness{.p_values = unknown, .anomalies = unknown});
    rows.push_back(at::stack({energies, unknown, found.p_values, energies / x[0].numel(),
                              first + at::arange(x.size(0)), found.anomalies},
                             1));
    if (!keeps_maps_) return;
    if (!found.maps.defined())
      throw bad_input("`map` needs an energy with noise levels. Train `potential = multiscale`.");
    if (!maps.empty() && !found.maps[0].is_same_size(maps[0][0]))
      throw bad_input("`map` needs images of one size. Score this one by itself.");
    if (std::ssize(names) * found.maps[0].numel() > kMostPixels)
      throw bad_input(
          "the maps would be past the limit of {} values. Score fewer images at a time.",
          kMostPixels);
    maps.push_back(found.maps);
  }

  const ImagePrior* prior_;
  bool keeps_maps_;
  std::vector<Tensor> waiting_;
};

}  // namespace

Outcome evaluate_images(const ImagePrior& prior, const EvaluateJob& job,
                        ProgressReporter& reporter) {
  constexpr double kWhiteMap = 10;  // In a picture.
  if (!job.map.empty()) io::require_image_name(job.map);
  ImageScores scores(prior, !job.map.empty());
  const auto notices = each_image(job.data.path, [&](const std::string& name, const Tensor& image) {
    scores.add(name, image);
    reporter.step("scoring images", std::ssize(scores.names));
  });
  scores.flush();
  reporter.report_notices(notices);

  const auto rows = at::cat(scores.rows);
  if (!job.output.empty())
    write_table(job.output,
                {"energy", "log_density", "p_value", "energy_per_value", "image", "anomaly"}, rows,
                io::is_npy_name(job.output) ? Levels() : Levels{{}, {}, {}, {}, scores.names, {}});
  if (!job.map.empty())
    io::write_images(job.map,
                     at::cat(scores.maps) /
                         (io::is_npy_name(job.map) || io::is_tiff_name(job.map) ? 1 : kWhiteMap));
  const double energy = scalar(rows.select(1, 3).mean());
  Outcome outcome{
      .text = fmt::format("{}, mean energy {:.4f} a value. An image prior has no likelihood.\n",
                          counted(rows.size(0), "image"), energy),
      .json = {{"rows", rows.size(0)},
               {"energy_per_value", energy},
               {"log_likelihood", nullptr},
               {"log_z", nullptr},
               {"log_z_error", nullptr},
               {"log_z_trusted", false}}};
  if (const auto anomalies = without_nans(rows.select(1, 5)); anomalies.numel() > 0) {
    const auto strange = (anomalies > kAlarm).sum().item<std::int64_t>();
    outcome.text += fmt::format("{} {} stranger than 99% of the held-out images.\n", strange,
                                strange == 1 ? "is" : "are");
    outcome.json["strange"] = strange;
  }
  return outcome;
}

}  // namespace ergon
