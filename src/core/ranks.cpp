#include "core/ranks.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "core/device.hpp"
#include "core/errors.hpp"

namespace ergon {

Tensor Ranks::part(const Tensor& rows) const {
  const auto [begin, end] = share(rows.size(0));
  return rows.slice(0, begin, end);
}

void Ranks::require_enough(std::int64_t count, std::string_view things) const {
  if (count < size())
    throw bad_input("{} ranks cannot share {} {}. Use fewer ranks.", size(), count, things);
}

Generator Ranks::own_generator(Generator& shared, at::Device device) const {
  if (team_ == nullptr && device.is_cpu()) return shared;
  return generator_on(device, child_seed(shared) + rank());
}

void Ranks::sum(const Tensor& values) const {
  if (team_ == nullptr) return;
  const auto on_host = values.cpu().contiguous();
  team_->sum(on_host);
  if (!on_host.is_same(values)) values.copy_(on_host);
}

double Ranks::sum(double value) const {
  if (team_ != nullptr) team_->sum(at::from_blob(&value, {1}, at::kDouble));
  return value;
}

double Ranks::sum(double value, std::span<double> values) const {
  sum(at::from_blob(values.data(), {std::ssize(values)}, at::kDouble));
  return sum(value);
}

void Ranks::average(std::vector<Tensor>& tensors) const {
  if (team_ == nullptr) return;
  // One message, since latency costs more than bytes do.
  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const auto& tensor : tensors) parts.push_back(tensor.flatten());
  const auto all = at::cat(parts).div_(size());
  sum(all);
  std::int64_t begin = 0;
  for (auto& tensor : tensors) {
    tensor = all.narrow(0, begin, tensor.numel()).view(tensor.sizes()).to(tensor.dtype());
    begin += tensor.numel();
  }
}

std::int64_t Ranks::own_first(std::int64_t own) const {
  const auto counts = at::zeros({size()}, at::kLong);
  counts[rank()] = own;
  sum(counts);
  return counts.slice(0, 0, rank()).sum().item<std::int64_t>();
}

Tensor Ranks::concatenate(const Tensor& rows) const {
  if (team_ == nullptr) return rows;
  auto shape = rows.sizes().vec();
  shape[0] = count(rows.size(0));
  auto all = rows.new_zeros(shape);
  all.narrow(0, own_first(rows.size(0)), rows.size(0)).copy_(rows);
  sum(all);
  return all;
}

Notices Ranks::gather(const Notices& own) const {
  if (size() == 1) return own;
  std::vector<std::uint8_t> message;
  for (const auto& notice : own) {
    const auto line = nlohmann::json::array({notice.code, std::string(notice), rank()})
                          .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
                      '\n';
    message.insert(message.end(), line.begin(), line.end());
  }
  const auto bytes = concatenate(at::tensor(message));
  std::istringstream lines(
      std::string(static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()));
  std::map<std::pair<std::string, std::string>, std::vector<std::int64_t>> tellers;
  for (std::string line; std::getline(lines, line);) {
    const auto entry = nlohmann::json::parse(line);
    tellers[{entry[0], entry[1]}].push_back(entry[2]);
  }
  Notices all;
  for (const auto& [notice, ranks] : tellers)
    all.emplace_back(notice.first,
                     fmt::format("On {} {}: {}", ranks.size() > 1 ? "each of the ranks" : "rank",
                                 fmt::join(ranks, ", "), notice.second));
  return all;
}

void Ranks::require_same(const std::string& text, std::string_view what) const {
  const auto hash = static_cast<double>(std::hash<std::string>()(text) % (1ULL << 48U));
  if (any(first(hash) != hash))
    throw bad_input("the ranks differ in their {}. Give them all the same command and files.",
                    what);
}

}  // namespace ergon
