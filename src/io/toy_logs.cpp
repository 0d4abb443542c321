#include "io/toy_logs.hpp"

#include <numbers>

namespace ergon::io {
namespace {

constexpr double kDay = 86400;
constexpr double kTurn = 2 * std::numbers::pi;

/// A row a second. Its flow varies, its pressure and vibration follow the flow, and its temperature
/// drifts with the day. With faults, each thousand rows have a worn bearing from row 400 to 499,
/// which adds vibration, and a spike in the pressure at row 800.
struct Pump {
  static constexpr double kStart = 1709942400;  // 2024-03-09.
  static constexpr std::array kNoises{0.5, 0.02, 0.1, 0.02};

  bool has_faults = false;
  double flow = 0;  // Less its mean.

  [[nodiscard]] static std::vector<std::string> columns() {
    return {"time", "flow", "pressure", "temperature", "vibration"};
  }

  std::vector<double> next(std::int64_t row, std::span<const double> noise) {
    const auto second = static_cast<double>(row);
    const auto place = has_faults ? row % 1000 : 0;
    flow = 0.8 * flow + noise[0];
    return {kStart + second, 32 + flow, 2.4 - 0.05 * flow + noise[1] + (place == 800 ? 0.2 : 0),
            60 + 4 * std::sin(kTurn * second / kDay) + noise[2],
            0.3 + 0.01 * flow + noise[3] + (place / 100 == 4 ? 0.06 : 0)};
  }
};

/// A row each five minutes. Its requests follow the day and fall at weekends, its load and latency
/// follow those, and a backup runs at 03:00. With faults it starts four weeks later, and each week
/// has three incidents: a backup at noon on Tuesday, slow answers for four hours on Wednesday, and
/// a count of requests that sticks for three hours on Friday.
struct Server {
  static constexpr double kStart = 1738540800;  // 2025-02-03, a Monday.
  static constexpr std::array kNoises{12.0, 1.5, 2.0};
  static constexpr std::int64_t kHour = 12;  // In rows.

  bool has_faults = false;
  double surge = 0;
  double counted = 0;

  [[nodiscard]] std::vector<std::string> columns() const {
    std::vector<std::string> names{"time", "requests", "cpu", "latency"};
    if (has_faults) names.emplace_back("incident");
    return names;
  }

  std::vector<double> next(std::int64_t row, std::span<const double> noise) {
    const double time = kStart + (has_faults ? 28 * kDay : 0) + 300 * static_cast<double>(row);
    const auto place = row % (kHour * 24 * 7);
    const auto during = [&](std::int64_t day, std::int64_t hour, std::int64_t rows) {
      const auto first = (24 * day + hour) * kHour;
      return has_faults && place >= first && place < first + rows;
    };
    const bool is_backup = during(1, 12, 2);
    const bool is_slow = during(2, 14, 4 * kHour);
    const bool is_stuck = during(4, 9, 3 * kHour);
    const double daylight = (1 - std::cos(kTurn * (time / kDay - 1.0 / 12))) / 2;
    surge = 0.7 * surge + noise[0];
    const double requests =
        200 + (place < kHour * 24 * 5 ? 600 : 300) * daylight * daylight + surge;
    if (!is_stuck) counted = requests;
    std::vector cells{time, counted,
                      10 + 0.05 * requests + noise[1] +
                          (is_backup || (place % (24 * kHour)) / 2 == 3 * kHour / 2 ? 35 : 0),
                      40 + 0.02 * requests + noise[2] + (is_slow ? 12 : 0)};
    if (has_faults) cells.push_back(is_backup || is_slow || is_stuck ? 1 : 0);
    return cells;
  }
};

template <class Machine>
ToyLog log_of(Machine machine, std::int64_t decimals) {
  return {.columns = machine.columns(),
          .draw = [machine, decimals, row = std::int64_t{0}](std::int64_t count,
                                                             Generator& generator) mutable {
            const auto scales = at::tensor(at::ArrayRef(Machine::kNoises));
            const auto normals = at::randn({count, scales.numel()}, generator, at::kDouble);
            const auto noises = normals * scales;
            std::vector<double> cells;
            for (std::int64_t i = 0; i < count; ++i)
              std::ranges::copy(machine.next(row++, values_of(noises).subspan(i * scales.numel())),
                                std::back_inserter(cells));
            return std::pair(at::tensor(cells).view({count, -1}).round(decimals),
                             -(normals.square() / 2 + (std::sqrt(kTurn) * scales).log()).sum(1));
          }};
}

}  // namespace

std::vector<std::string> toy_log_names() {
  return {"pump", "faulty-pump", "server", "faulty-server"};
}

std::optional<ToyLog> find_toy_log(std::string_view name) {
  const bool has_faults = name.starts_with("faulty-");
  if (name.ends_with("pump")) return log_of(Pump{.has_faults = has_faults}, 4);
  if (name.ends_with("server")) return log_of(Server{.has_faults = has_faults}, 1);
  return std::nullopt;
}

}  // namespace ergon::io
