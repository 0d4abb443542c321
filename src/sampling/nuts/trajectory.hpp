#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <valarray>
#include <vector>

namespace ergon::nuts {

using Values = std::valarray<double>;

struct Point {
  Values position;
  Values gradient;
  double energy = 0;
};

/// One chain's transition: a path that doubles, forwards or backwards in time, until it turns back
/// on itself. It has Stan's multinomial choice and its tests for a turn. It asks for one gradient
/// at a time, so that many chains can share each evaluation.
class Trajectory {
 public:
  /// `scales` are the roots of the inverse mass matrix's diagonal.
  Trajectory(const Point& start, Values scales, double step, int most_doublings,
             std::uint64_t seed);

  [[nodiscard]] bool is_done() const { return is_done_; }

  /// Where it needs the energy and the gradient next.
  [[nodiscard]] const Values& position() const { return end_.point.position; }
  void arrive(double energy, std::span<const double> gradient);

  [[nodiscard]] const Point& choice() const { return whole_.choice; }
  /// The mean Metropolis probability along the path.
  [[nodiscard]] double acceptance() const { return chances_ / static_cast<double>(leapfrogs_); }
  [[nodiscard]] bool has_diverged() const { return has_diverged_; }

 private:
  struct End {
    Point point;
    Values momentum;  // In units of the scales.
  };

  /// A stretch of the path. Its last end is the one that grows.
  struct Tree {
    Values first_momentum;
    Values last_momentum;
    Values total_momentum;
    Point choice;
    double log_weight = 0;
    int doublings = 0;
  };

  void choose_direction();
  void depart();
  [[nodiscard]] bool grow(Tree leaf);

  /// Gives false if the joined stretch turns back. The whole path favours its new half.
  bool join(Tree& tree, Tree next, bool favours_next);

  Values scales_;
  double step_;  // Negative while the path grows backwards.
  int most_doublings_;
  std::mt19937_64 random_;
  End end_;
  End other_end_;
  double start_hamiltonian_ = 0;
  Tree whole_;
  std::vector<Tree> unfinished_;  // The new half so far, largest first.
  double chances_ = 0;
  std::int64_t leapfrogs_ = 0;
  bool has_diverged_ = false;
  bool is_done_ = false;
};

}  // namespace ergon::nuts
