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
    if (const double p = sensors::p_value(row.data()); !(p >= 0.01))
      std::cout << "line " << line << " is strange: p = " << p << '\n';
  }
}
