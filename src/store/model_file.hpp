#pragma once

#include "store/table_model.hpp"

namespace ergon {

nlohmann::json describe(const TableModel& model);

/// The bytes of the model file.
std::string encode_model(const TableModel& model);

/// Rebuilds the model from its description and tensors. Only a custom potential runs the script.
std::shared_ptr<TableModel> decode_model(std::string bytes, const std::string& name);

}  // namespace ergon
