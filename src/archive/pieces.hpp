#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

// A script's constants are cut from the model's tensors, so the file keeps those bytes only there.
namespace ergon {

using Records = std::map<std::string, std::string>;

/// Gives `bytes` as a list of pieces of records: each is a name, an offset and a size. What no
/// record has goes into a new one, called `rest`.
nlohmann::json cut_into_pieces(std::string_view bytes, Records& records, const std::string& rest);

/// Throws if a piece is not in its record.
std::string join_pieces(const nlohmann::json& pieces, const Records& records);

}  // namespace ergon
