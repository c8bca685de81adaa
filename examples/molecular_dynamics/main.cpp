// Molecular dynamics under a potential that was made in Python. The file only gives the energy; the
// forces are its gradient. They are right if the total energy stays the same.

#include <retape/onnx.h>

#include <cmath>

#include "common/flags.h"

namespace rt = retape;

namespace {

/// Each is (atoms, 3). The atoms have a mass of 1.
struct Atoms {
  rt::Tensor positions;
  rt::Tensor velocities;
  rt::Tensor forces;
};

rt::Tensor forces_at(const rt::onnx::Model& potential, const rt::Tensor& positions) {
  return -rt::func::grad([&](const rt::Tensor& x) { return potential(x).sum(); })(positions);
}

/// One step of velocity Verlet.
Atoms advance(const rt::onnx::Model& potential, const Atoms& atoms, double dt) {
  const rt::Tensor halfway = atoms.velocities + dt / 2 * atoms.forces;
  const rt::Tensor positions = atoms.positions + dt * halfway;
  const rt::Tensor forces = forces_at(potential, positions);
  return {positions, halfway + dt / 2 * forces, forces};
}

Atoms warm_cube(const rt::onnx::Model& potential, int64_t side, rt::Device device) {
  const rt::Tensor edge = rt::arange(side, {.dtype = rt::float64, .device = device});
  const rt::Tensor positions = rt::stack(rt::meshgrid({edge, edge, edge}), -1).view({-1, 3});
  const rt::Tensor velocities = 0.3 * rt::randn_like(positions);
  return {positions, velocities - velocities.mean(0), forces_at(potential, positions)};
}

struct Settings {
  std::string file = POTENTIAL_FILE;
  int64_t side = 3;
  int64_t steps = 2000;
  double dt = 0.005;
  double tolerance = 1e-3;
  rt::Device device;
};

void simulate(const Settings& settings) {
  rt::onnx::Model potential = rt::onnx::load(settings.file);
  potential.to(settings.device, rt::float64);
  potential.requires_grad_(false);
  Atoms atoms = warm_cube(potential, settings.side, settings.device);
  const auto count = static_cast<double>(atoms.positions.size(0));

  const auto step = rt::compile(advance, {.fullgraph = true});
  double first = 0;
  double drift = 0;
  for (int64_t done = 0; done <= settings.steps; ++done) {
    if (done % 200 == 0 || done == settings.steps) {
      const double stored = potential(atoms.positions).sum().item<double>() / count;
      const double kinetic = atoms.velocities.square().sum().item<double>() / 2 / count;
      fmt::print("step {:5}: potential {:8.4f}, kinetic {:7.4f}, total {:9.5f} an atom\n", done,
                 stored, kinetic, stored + kinetic);
      if (done == 0) first = stored + kinetic;
      // A NaN must not lose the comparison.
      if (!(std::abs(stored + kinetic - first) <= drift))
        drift = std::abs(stored + kinetic - first);
    }
    atoms = step(potential, atoms, settings.dt);
  }
  fmt::print("the total moved by at most {:.1e}\n", drift);
  RETAPE_CHECK(drift <= settings.tolerance, Error, "that is more than the tolerance of {}",
               settings.tolerance);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  example::Flags flags("molecular_dynamics", "Moves atoms by the forces of an ONNX potential.");
  flags.add("--potential FILE", settings.file, "gives the energy of positions of (atoms, 3)");
  flags.add("--side N", settings.side, "atoms along an edge of the first cube", 2, 16);
  flags.add("--steps N", settings.steps, "how many steps to take");
  flags.add("--dt X", settings.dt, "the length of a step");
  flags.add("--tolerance X", settings.tolerance, "how far the energy of an atom may drift");
  flags.add("--device NAME", settings.device, "where to compute");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(0);
    simulate(settings);
  });
}
