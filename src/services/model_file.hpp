#pragma once

#include <variant>
#include "archive/archive.hpp"
#include "archive/stored_model.hpp"
#include "core/files.hpp"
#include "ergon/image.hpp"
#include "ergon/tagger.hpp"

namespace ergon {

/// Writes the parts of any kind of model. One that came from a file goes back as it was.
template <class Stored>
void save_model(const Stored& parts, const std::filesystem::path& path) {
  write_file(path, !parts.archive.empty() ? parts.archive
                                          : write_archive({.description = parts.describe(),
                                                           .tensors = parts.tensors()},
                                                          parts.script()));
}

using AnyModel = std::variant<Model, Tagger, ImagePrior>;

/// Such as "tagger.pt is a chain CRF", for an error.
std::string what_it_is(const std::filesystem::path& path, const AnyModel& model);

/// Rebuilds the model from its description and tensors. Only a custom potential runs the script.
/// Only Ergon's own potentials can be put on another device than the CPU.
AnyModel load_model(const std::filesystem::path& path, at::Device device = at::kCPU);

}  // namespace ergon
