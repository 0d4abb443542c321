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
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int row = 0; row < 5000; ++row) {
    const double x = 3.2 * uniform(random);
    const double y = 2 * uniform(random);
    // A driver who faces the obstacle takes either side, and once beside it makes for the goal.
    const double side = std::copysign(1, std::abs(y) < 0.5 ? uniform(random) + 0.1 : y);
    const double heading = 0.05 * normal(random) +
                           (x < -0.3 ? std::atan2(1.6 * side - y, -x) : std::atan2(-y, 3.3 - x));
    const double speed = 0.5 + 0.02 * normal(random);
    out << x << ',' << y << ',' << speed * std::cos(heading) << ',' << speed * std::sin(heading)
        << '\n';
  }
  return out.flush() ? 0 : 1;
}
