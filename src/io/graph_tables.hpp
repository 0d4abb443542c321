#pragma once

#include <filesystem>

#include "ergon/io.hpp"
#include "ergon/model.hpp"

// A categorical model beside its data, as tables for a person.
namespace ergon::io {

/// Throws unless `write_fitted` could list every combination of these levels.
void require_listable(const Levels& levels);

/// A row for each combination of levels, with its `observed` and `fitted` counts.
void write_fitted(const std::filesystem::path& path, const Model& model, const Table& data);

/// A row for each cell of each term, with its probability in the `data` and in the `model`.
void write_margins(const std::filesystem::path& path, const Model& model);

}  // namespace ergon::io
