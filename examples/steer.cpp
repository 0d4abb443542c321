// A robot learns to pass an obstacle from drives that went round it on either side. The mean of
// those actions goes straight at it, and the likeliest action goes round.
//   steer_drives drives.csv
//   ergon train drives.csv --target dx,dy -o policy.pt
//   ergon export policy.pt -o policy.hpp --namespace policy

#include <array>
#include <cmath>
#include <iostream>

#include "policy.hpp"

namespace {

/// From (−3, 0) to (3, 0), past an obstacle of radius 0.8 at the origin.
void drive(const char* name, void (*act)(const double* row, double* action)) {
  std::array<double, policy::column_count> row{-3, 0};  // x and y; the action's cells are ignored.
  for (int step = 1; step <= 100; ++step) {
    std::array<double, 2> action{};
    act(row.data(), action.data());
    row[0] += action[0];
    row[1] += action[1];
    const bool hits = std::hypot(row[0], row[1]) < 0.8;
    if (hits || std::hypot(row[0] - 3, row[1]) < 0.6) {
      std::cout << name << (hits ? " hits the obstacle" : " arrives") << " at step " << step
                << '\n';
      return;
    }
  }
  std::cout << name << " gets lost\n";
}

}  // namespace

int main() {
  drive("The mean", policy::mean);
  drive("The mode", policy::mode);
}
