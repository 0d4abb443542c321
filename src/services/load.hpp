#pragma once

#include <variant>

#include "ergon/image.hpp"
#include "ergon/tagger.hpp"
#include "rows/model.hpp"

namespace ergon {

using AnyModel = std::variant<Model, Tagger, ImagePrior>;

/// Rebuilds the model from its description and tensors. Only a custom potential runs the script.
/// Only Ergon's own potentials can be put on another device than the CPU.
AnyModel load_model(const std::filesystem::path& path, const std::string& device = "cpu");

/// The same from a file's bytes. `source` names it in messages.
AnyModel parse_model(std::string bytes, const std::string& source, at::Device device = at::kCPU);

/// In a handler: blames the file, with the cause, for what a file can cause. Running out of memory
/// and any other fault go on as they are.
[[noreturn]] void rethrow_as_load_failure(const std::string& source);

/// Whether the file is a model whose training was interrupted.
bool is_unfinished_model(const std::filesystem::path& path);

const StoredModel& stored_in(const AnyModel& model);

/// Throws for any other kind.
const Model& as_row_model(const AnyModel& loaded);

/// Such as "tagger.pt is a chain CRF", for an error.
std::string what_it_is(const AnyModel& model);

}  // namespace ergon
