#pragma once

#include "store/table_model.hpp"

namespace ergon {

/// A saved TorchScript module with the model's methods. It is checked against the model first.
std::string export_script(const TableModel& model);

/// The potential inside a saved model, still as TorchScript.
std::shared_ptr<Potential> load_script_potential(const std::string& bytes);

}  // namespace ergon
