// An anomaly monitor on an exported header. It links nothing, and reads one row of numbers from
// each line of standard input:
//   ergon export sensors.pt -o sensors.hpp --namespace sensors

#include <array>
#include <iostream>

#include "sensors.hpp"

int main() {
  std::array<double, sensors::column_count> row{};
  for (long line = 1;; ++line) {
    for (double& value : row) std::cin >> value;
    if (!std::cin) return std::cin.eof() ? 0 : 2;
    // Written so that NaN raises the alarm too.
    if (const double anomaly = sensors::anomaly(row.data()); !(anomaly < 2))
      std::cout << "line " << line << " is strange: anomaly " << anomaly << '\n';
  }
}
