#pragma once

#include <nlohmann/json.hpp>

#include "ergon/summary.hpp"

// These keys are in model files and in the commands' --json output.
namespace ergon {

NLOHMANN_JSON_SERIALIZE_ENUM(StopReason, {{StopReason::converged, "converged"},
                                          {StopReason::step_limit, "step_limit"},
                                          {StopReason::time_limit, "time_limit"},
                                          {StopReason::interrupted, "interrupted"},
                                          {StopReason::diverged, "diverged"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Estimate, value, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogZ, value, error, method, trusted, doubt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CurvePoint, step, training, validation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FitCheck, name, value, columns, warning)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Denoising, noise, noisy_psnr, psnr)

void to_json(nlohmann::json& json, const ChainDiagnostics& chains);
void from_json(const nlohmann::json& json, ChainDiagnostics& chains);
void to_json(nlohmann::json& json, const TargetScores& scores);
void from_json(const nlohmann::json& json, TargetScores& scores);
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(InputEffect, column, loss, moves)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Predictions, model, linear, constant, inputs,
                                                validated_on)

template <class Value>
nlohmann::json or_null(const std::optional<Value>& value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

/// As the lists `notices` and `notice_codes`.
void add_notices(nlohmann::json& json, const Notices& notices);
void to_json(nlohmann::json& json, const Summary& summary);
void from_json(const nlohmann::json& json, Summary& summary);

}  // namespace ergon
