#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "ergon/io.hpp"
#include "ergon/solve.hpp"
#include "ergon/tagger.hpp"
#include "io/source.hpp"
#include "report/verdict.hpp"
#include "training/progress_reporter.hpp"

namespace ergon::report {

struct Options {
  std::string title = {};
  io::Input data = {};                  ///< If empty, the page shows the model alone.
  std::vector<at::Tensor> images = {};  ///< In place of `data`, for an image prior.
  TextFormat format = {};
  std::string weights = {};                   ///< A column of the data, or empty.
  std::vector<std::string> slice = {};        ///< Two columns, a predictor's one, or none.
  std::optional<double> rate = std::nullopt;  ///< Of false alarms, in a log.
  std::string incidents = {};                 ///< A column of a log that marks them, or empty.
  std::uint64_t seed = 0;
  ProgressCallback progress = nullptr;
  /// Rewrites how the verdict and the notices name options.
  std::function<std::string(std::string_view)> phrase = [](std::string_view text) {
    return std::string(text);
  };

  [[nodiscard]] ProgressReporter reporter() const { return {progress, nullptr}; }
};

// Each page is one HTML file that needs no network.

std::string render(const Model& model, const Options& options);

/// A log's page: the score over time, the episodes, and each culprit against its expected band.
std::string render_log(const Model& model, const Options& options);

/// A predictor's page: its scores and calibration, its inputs' effects, and its density along one.
std::string render_predictor(const Model& model, const Options& options);

/// A table CRF's page: its graph and strongest features, and its scores on any data.
std::string render_conditional(const Model& model, const Options& options);

/// A chain's page: its transitions and strongest features, and its scores on any data.
std::string render(const Tagger& tagger, const Options& options);

/// A prior's page: its filters, its weights and some samples.
std::string render(const ImagePrior& prior, const Options& options);

/// How a solve went, for a terminal or a page.
std::vector<Finding> findings(const Solution& solution);

/// A solution's page. `pictures` has the observation, if it is an image, and any clean image.
std::string render(const ImagePrior& prior, const Solution& solution,
                   const std::vector<std::pair<std::string, at::Tensor>>& pictures,
                   const std::vector<Finding>& lines, const Options& options);

/// For a plot: nested lists, to three decimals. NaN becomes null.
nlohmann::json rounded(const Tensor& values);

/// `script`, with `plots` and the code that draws them.
std::string script_with(const nlohmann::json& plots, std::string_view script);

/// Users' text reaches a page only through a template, which escapes it. The script gets numbers
/// alone. A whole page: the title, the verdict and any graph, then the template `body` filled in
/// from `text`, then `script`.
std::string make_page(const Options& options, const Summary& summary, std::string_view body,
                      nlohmann::json text, std::string_view script = {});

}  // namespace ergon::report
