#include "report/report.hpp"

#include <arrow/util/base64.h>

#include "core/blocks.hpp"
#include "image/plain_model.hpp"
#include "io/images/images.hpp"
#include "io/images/pictures.hpp"
#include "models/filter_bank.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kLongestSide = 1600;
constexpr std::int64_t kShown = 64;
constexpr std::int64_t kShownClasses = 12;
constexpr std::int64_t kScored = 2000;

constexpr std::string_view kBody =
#include "image.html.inc"
    ;

nlohmann::json picture(const std::string& caption, const Tensor& image) {
  const auto factor = 1 + std::max(image.size(1), image.size(2)) / kLongestSide;
  const auto shown = at::avg_pool2d(image.nan_to_num(0), factor, factor, 0, /*ceil_mode=*/true);
  return {{"caption", caption},
          {"png", arrow::util::base64_encode(io::encode_png(io::to_pixels(shown)))}};
}

nlohmann::json describe_prior(const ImagePrior& prior) {
  nlohmann::json text = {{"pictures", nlohmann::json::array()}, {"lines", nlohmann::json::array()}};
  const auto* plain = dynamic_cast<const PlainModel*>(&prior.stored());
  if (plain == nullptr) return text;
  for (const auto& [noise, weight] : plain->map_weights)
    text["weights"].push_back(
        {{"noise", fmt::format("{:.3g}", noise)}, {"weight", fmt::format("{:.3g}", weight)}});
  if (const auto* experts = dynamic_cast<const FieldOfExperts*>(prior.stored().potential.get())) {
    const auto [filters, pools, weights] = experts->filter_bank();
    const auto own = pools.defined() ? weights.relu().matmul(pools) : weights;
    const auto sorted = filters.index_select(0, own.argsort(0, /*descending=*/true));
    text["filters"] =
        picture("The learned filters, heaviest first",
                io::tile(0.5 + sorted / (2 * sorted.abs().amax({1, 2, 3}, /*keepdim=*/true))));
  }
  return text;
}

/// Adds some real images, the nearest to each draw, and the strangest.
void compare_with(const ImagePrior& prior, const Options& options, const Tensor& draws,
                  nlohmann::json& pictures) {
  if (dynamic_cast<const PlainModel*>(&prior.stored()) != nullptr)
    throw bad_input(
        "this prior's report takes no data. To score images, use eval; for a restoration's page, "
        "solve --report.");
  const auto all = options.data.empty() ? options.images : read_images(options.data.path).images;
  for (const auto& image : all) {
    if (!image.is_same_size(draws[0]))
      throw bad_input("one of the images is {}, but the model draws {}.", c10::str(image.sizes()),
                      c10::str(draws[0].sizes()));
  }
  const auto real = at::stack(all);
  const auto some = real.index_select(0, evenly_spaced(real.size(0), kScored));
  const auto strangest =
      some.index_select(0, prior.anomaly(some).argsort(0, /*descending=*/true).slice(0, 0, kShown));
  const auto maps = prior.anomaly_map(strangest);
  pictures.push_back(picture(
      "The nearest of your images to each sample, which a copy would match",
      io::tile(real.index_select(0, at::cdist(draws.flatten(1), real.flatten(1)).argmin(1)))));
  pictures.push_back(picture("Some of your images",
                             io::tile(real.index_select(0, evenly_spaced(real.size(0), kShown)))));
  pictures.push_back(
      picture(fmt::format("The strangest of {} of them", some.size(0)), io::tile(strangest)));
  pictures.push_back(
      picture("Where those are strange", io::tile(maps / maps.amax({1, 2, 3}, /*keepdim=*/true))));
}

std::string_view why_it_stopped(StopReason reason) {
  if (reason == StopReason::converged) return "until the objective stopped falling";
  return reason == StopReason::interrupted ? "until interrupted" : "to the step limit";
}

}  // namespace

std::string render(const ImagePrior& prior, const Options& options) {
  auto text = describe_prior(prior);
  const auto& model = prior.stored();
  const auto draws = prior.sample(std::min(kShown, model.distinct_draws()), options.seed);
  auto& pictures = text["pictures"];
  pictures.push_back(picture("Samples", io::tile(draws)));
  if (!options.data.empty() || !options.images.empty())
    compare_with(prior, options, draws, pictures);
  for (const auto& label : prior.labels() | std::views::take(kShownClasses))
    pictures.push_back(
        picture("Samples of " + label, io::tile(prior.sample(kShown / 4, options.seed, label))));
  return make_page(options, prior.summary(), kBody, text);
}

std::vector<Finding> findings(const Solution& solution) {
  std::vector<Finding> lines{
      {"MAP", fmt::format("{} steps, {}; objective {:.6g}", solution.steps,
                          why_it_stopped(solution.stop_reason), solution.objective)},
      {"Weight", fmt::format("{:.4g}", solution.prior_weight)},
      {"Residuals", fmt::format("{:.3g} times the noise", std::sqrt(solution.misfit))}};
  if (!solution.found_map) lines.erase(lines.begin(), lines.begin() + 2);
  if (solution.annealed)
    lines.emplace_back("Draws", fmt::format("{}, each annealed afresh", solution.chains.draws));
  if (solution.chains.draws > 0 && !solution.annealed)
    lines.emplace_back("Chains", chains_line(solution.chains));
  return lines;
}

std::string render(const ImagePrior& prior, const Solution& solution,
                   const std::vector<std::pair<std::string, Tensor>>& pictures,
                   const std::vector<Finding>& lines, const Options& options) {
  auto text = describe_prior(prior);
  for (const auto& [topic, finding] : lines)
    text["lines"].push_back({{"topic", topic}, {"text", finding}});
  for (const auto& notice : solution.notices)
    text["lines"].push_back({{"topic", "Note"}, {"text", options.phrase(notice)}});
  for (const auto& [caption, image] : pictures) text["pictures"].push_back(picture(caption, image));
  text["pictures"].push_back(
      picture(solution.chains.draws > 0 ? "The posterior mean" : "The MAP", solution.estimate));
  if (solution.deviation.defined()) {
    const auto top = solution.deviation.max().clamp_min(1e-12);
    text["pictures"].push_back(
        picture(fmt::format("The posterior's standard deviation; white is {:.3g}", scalar(top)),
                solution.deviation / top));
  }
  return make_page(options, prior.summary(), kBody, text);
}

}  // namespace ergon::report
