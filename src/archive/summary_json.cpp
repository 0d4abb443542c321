#include "archive/summary_json.hpp"

namespace ergon {
namespace {

// Each list of keys serves both for writing and for reading.
void each_key_of_fit(auto& fit, const auto& visit) {
  visit("family", fit.family);
  visit("estimate", fit.estimate);
  visit("method", fit.method);
  visit("reason", fit.reason);
  visit("rows", fit.rows);
  visit("log_likelihood", fit.log_likelihood);
  visit("free_parameters", fit.free_parameters);
  visit("objective", fit.objective);
  visit("g2", fit.g2);
  visit("df", fit.df);
}

void each_key_of_scores(auto& scores, const auto& visit) {
  visit("column", scores.column);
  visit("rows", scores.rows);
  visit("rmse", scores.rmse);
  visit("mae", scores.mae);
  visit("coverage", scores.coverage);
  visit("accuracy", scores.accuracy);
  visit("log_loss", scores.log_loss);
  visit("confidence", scores.confidence);
  visit("calibration_error", scores.calibration_error);
  visit("calibration", scores.calibration);
}

void each_key_of_chains(auto& chains, const auto& visit) {
  visit("acceptance", chains.acceptance);
  visit("jump_acceptance", chains.jump_acceptance);
  visit("step_size", chains.step_size);
  visit("r_hat", chains.r_hat);
  visit("effective_sample_size", chains.effective_sample_size);
  visit("draws", chains.draws);
  visit("mixed", chains.mixed);
  visit("divergences", chains.divergences);
  visit("tempered_log_z", chains.tempered_log_z);
}

void each_key_of_ranks(auto& chains, const auto& visit) {
  visit("rank_r_hat", chains.rank_r_hat);
  visit("bulk_effective_sample_size", chains.bulk_effective_sample_size);
  visit("tail_effective_sample_size", chains.tail_effective_sample_size);
}

void each_key_of_summary(auto& summary, const auto& visit) {
  visit("training_rows", summary.training_rows);
  visit("steps", summary.steps);
  visit("best_step", summary.best_step);
  visit("rollbacks", summary.rollbacks);
  visit("stop_reason", summary.stop_reason);
  visit("log_z", summary.log_z);
  visit("denoising", summary.denoising);
  if (!summary.fit) visit("validation_rows", summary.validation_rows);
  if (summary.denoising) return;
  if (summary.fit) return;
  visit("validation_log_likelihood", summary.validation_log_likelihood);
  visit("baseline", summary.baseline);
  visit("gain", summary.gain);
  visit("curve", summary.curve);
  visit("predictions", summary.predictions);
}

struct Writer {
  nlohmann::json* json;

  template <class Value>
  void operator()(const char* key, const Value& value) const {
    (*json)[key] = value;
  }

  template <class Value>
  void operator()(const char* key, const std::optional<Value>& value) const {
    if (value) (*json)[key] = *value;
  }
};

struct Reader {
  const nlohmann::json* json;

  template <class Value>
  void operator()(const char* key, Value& value) const {
    json->at(key).get_to(value);
  }

  template <class Value>
  void operator()(const char* key, std::optional<Value>& value) const {
    if (json->contains(key)) (*this)(key, value.emplace());
  }
};

}  // namespace

void to_json(nlohmann::json& json, const ChainDiagnostics& chains) {
  each_key_of_chains(chains, Writer{&json});
  if (chains.rank_r_hat > 0) each_key_of_ranks(chains, Writer{&json});
  if (!chains.swap_rates.empty()) json["swap_rates"] = chains.swap_rates;
}

void from_json(const nlohmann::json& json, ChainDiagnostics& chains) {
  each_key_of_chains(chains, Reader{&json});
  if (json.contains("rank_r_hat")) each_key_of_ranks(chains, Reader{&json});
  chains.swap_rates = json.value("swap_rates", chains.swap_rates);
}

void to_json(nlohmann::json& json, const TargetScores& scores) {
  each_key_of_scores(scores, Writer{&json});
}

void from_json(const nlohmann::json& json, TargetScores& scores) {
  each_key_of_scores(scores, Reader{&json});
}

void add_notices(nlohmann::json& json, const Notices& notices) {
  json["notices"] = std::vector<std::string>(notices.begin(), notices.end());
  auto& codes = json["notice_codes"] = nlohmann::json::array();
  for (const auto& notice : notices) codes.push_back(notice.code);
}

void to_json(nlohmann::json& json, const Summary& summary) {
  each_key_of_summary(summary, Writer{&json});
  add_notices(json, summary.notices);
  json["chains"] = summary.chains.draws > 0 ? nlohmann::json(summary.chains) : nlohmann::json();
  if (!summary.checks.empty()) json["checks"] = summary.checks;
  if (summary.fit) each_key_of_fit(*summary.fit, Writer{&json["fit"]});
}

void from_json(const nlohmann::json& json, Summary& summary) {
  if (json.contains("fit")) each_key_of_fit(summary.fit.emplace(), Reader{&json["fit"]});

  each_key_of_summary(summary, Reader{&json});
  for (std::size_t i = 0; const std::string text : json.at("notices"))
    summary.notices.emplace_back(json.at("notice_codes").at(i++).get<std::string>(), text);
  if (const auto& chains = json.at("chains"); !chains.is_null()) chains.get_to(summary.chains);
  summary.checks = json.value("checks", summary.checks);
}

}  // namespace ergon
