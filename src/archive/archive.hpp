#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "core/tensor.hpp"

namespace ergon {

inline constexpr int kFormatVersion = 3;

/// A zip archive in PyTorch's layout, with a description and tensors that can be read without
/// TorchScript, under one checksum.
struct Archive {
  nlohmann::json description;
  NamedTensors tensors;
  std::string bytes = {};  ///< Those that it was read from.

  [[nodiscard]] const Tensor& tensor(const std::string& name) const {
    TORCH_CHECK(tensors.contains(name), "it has no tensor ", name);
    return tensors.at(name);
  }

  /// Gives each of `own` the stored tensor whose name is `prefix` and then its own.
  void restore(const NamedTensors& own, const std::string& prefix = {}) const {
    for (const auto& [name, place] : own) place.set_data(tensor(prefix + name));
  }
};

/// A zip archive's records by name, less those that its writer adds by itself.
std::map<std::string, std::string> read_records(const std::string& bytes);

/// `script` is a saved TorchScript module whose records the archive takes over, or empty.
std::string write_archive(const Archive& archive, const std::string& script);

/// Checks the sizes, the format version and the checksum.
/// `name` stands for the file in errors.
Archive read_archive(std::string bytes, const std::string& name);

}  // namespace ergon
