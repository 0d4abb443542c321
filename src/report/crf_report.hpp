#pragma once

#include "ergon/tagger.hpp"
#include "graphical/crf_model.hpp"
#include "report/report.hpp"

namespace ergon::report {

/// A chain's page: its transitions and strongest features, and its scores on any data.
std::string render(const Tagger& tagger, const Options& options);

/// A table CRF's page: its graph and strongest features, and its scores on any data.
std::string render(const Model& model, const CrfModel& crf, const Options& options);

}  // namespace ergon::report
