#pragma once

// The host's own simulation, which knows nothing of retape: heat spreads through a plate and leaks
// into the air, while the edge is held at zero.

#include <Eigen/Core>
#include <cmath>

namespace plate {

/// The diffusivity and the cooling rate, each for one step on the grid.
using Material = Eigen::Vector2d;

inline constexpr int steps = 40;

inline Eigen::MatrixXd hot_spot(int rows, int columns) {
  Eigen::MatrixXd heat = Eigen::MatrixXd::Zero(rows, columns);
  for (int j = 1; j < columns - 1; ++j) {
    for (int i = 1; i < rows - 1; ++i) {
      const double distance = std::hypot(i - 0.4 * rows, j - 0.6 * columns);
      heat(i, j) = 100 * std::exp(-distance * distance / 18);
    }
  }
  return heat;
}

inline Eigen::MatrixXd simulate(Eigen::MatrixXd heat, const Material& material) {
  Eigen::MatrixXd next = heat;
  for (int step = 0; step < steps; ++step) {
#pragma omp parallel for
    for (Eigen::Index j = 1; j < heat.cols() - 1; ++j) {
      for (Eigen::Index i = 1; i < heat.rows() - 1; ++i) {
        const double around = heat(i - 1, j) + heat(i + 1, j) + heat(i, j - 1) + heat(i, j + 1);
        next(i, j) =
            heat(i, j) + material[0] * (around - 4 * heat(i, j)) - material[1] * heat(i, j);
      }
    }
    heat.swap(next);
  }
  return heat;
}

}  // namespace plate
