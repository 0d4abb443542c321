#include "archive/pieces.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr std::size_t kWindow = 64;  // A shorter piece would hardly pay for its entry.
constexpr std::size_t kStep = sizeof(float);

struct Place {
  const Records::value_type* record = nullptr;
  std::size_t offset = 0;
};

std::unordered_map<std::string_view, Place> windows_of(const Records& records) {
  std::unordered_map<std::string_view, Place> windows;
  for (const auto& record : records) {
    const std::string_view bytes = record.second;
    for (std::size_t offset = 0; offset + kWindow <= bytes.size(); offset += kWindow)
      windows.try_emplace(bytes.substr(offset, kWindow),
                          Place{.record = &record, .offset = offset});
  }
  return windows;
}

}  // namespace

nlohmann::json cut_into_pieces(std::string_view bytes, Records& records, const std::string& rest) {
  const auto windows = windows_of(records);
  auto pieces = nlohmann::json::array();
  std::string left;
  std::size_t done = 0;
  const auto leave_until = [&](std::size_t end) {
    if (end > done) pieces.push_back({rest, left.size(), end - done});
    left += bytes.substr(done, end - done);
  };
  for (std::size_t first = 0; first + kWindow <= bytes.size();) {
    const auto found = windows.find(bytes.substr(first, kWindow));
    if (found == windows.end()) {
      first += kStep;
      continue;
    }
    auto [record, offset] = found->second;
    const std::string_view source = record->second;
    for (; first > done && offset > 0 && bytes[first - 1] == source[offset - 1]; --first) --offset;
    const auto from = bytes.substr(first);
    const std::size_t size = std::ranges::mismatch(from, source.substr(offset)).in1 - from.begin();
    leave_until(first);
    pieces.push_back({record->first, offset, size});
    done = first + size;
    first = (done + kStep - 1) / kStep * kStep;
  }
  leave_until(bytes.size());
  records[rest] = std::move(left);
  return pieces;
}

std::string join_pieces(const nlohmann::json& pieces, const Records& records) {
  std::vector<std::string_view> parts;
  std::size_t total = 0;
  for (const auto& piece : pieces) {
    const std::size_t size = piece.at(2);
    parts.push_back(std::string_view(records.at(piece.at(0))).substr(piece.at(1), size));
    if (parts.back().size() != size || size > kLargestModelBytes - total)
      throw bad_input("its tensors are larger than the file");
    total += size;
  }
  std::string bytes;
  bytes.reserve(total);
  for (const auto part : parts) bytes += part;
  return bytes;
}

}  // namespace ergon
