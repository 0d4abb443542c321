// Writes the drives that steer.cpp learns from, to the file that it is given.

#include <cmath>
#include <fstream>
#include <random>

int main(int count, char** words) {
  if (count != 2) return 2;
  std::ofstream out(words[1]);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same drives each time.
  std::normal_distribution<double> normal;
  out << "x,y,dx,dy\n";
  // Each row is a moment from another drive.
  for (int row = 0; row < 4000; ++row) {
    const double side = row % 2 == 0 ? 1 : -1;
    const double x = std::uniform_real_distribution(-3.2, 3.0)(random);
    const auto lane = [&](double at) { return side * 1.4 * std::exp(-std::pow(at / 0.9, 4)); };
    const double y = lane(x) + 0.25 * normal(random);
    const double heading = std::atan2(lane(x + 0.6) - y, 0.6) + 0.05 * normal(random);
    const double speed = 0.5 + 0.02 * normal(random);
    out << x << ',' << y << ',' << speed * std::cos(heading) << ',' << speed * std::sin(heading)
        << '\n';
  }
  return out.flush() ? 0 : 1;
}
