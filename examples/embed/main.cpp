// retape inside a program that has its own threads, OpenMP loops and Eigen matrices. It finds the
// materials of several plates from how they cooled, by gradients through the simulation.

#include <retape/eigen.h>
#include <retape/retape.h>

#include <future>
#include <vector>

#include "plate.h"

namespace rt = retape;

namespace {

/// plate::simulate on tensors, which makes it differentiable.
rt::Tensor simulate(rt::Tensor heat, const rt::Tensor& material) {
  const rt::Slice inner(1, -1);
  const rt::Slice before(0, -2);
  const rt::Slice after(2);
  const rt::Tensor diffusivity = material[0];
  const rt::Tensor cooling = material[1];
  for (int step = 0; step < plate::steps; ++step) {
    const rt::Tensor here = heat(inner, inner);
    const rt::Tensor around =
        heat(before, inner) + heat(after, inner) + heat(inner, before) + heat(inner, after);
    heat = rt::pad(here + diffusivity * (around - 4 * here) - cooling * here, {1, 1, 1, 1});
  }
  return heat;
}

plate::Material fit(const Eigen::MatrixXd& start, const Eigen::MatrixXd& measured) {
  plate::Material material(0.1, 0.01);
  // The optimiser writes straight into the Eigen vector.
  const rt::Tensor parameters = rt::from_eigen(material).requires_grad_();
  rt::optim::LBFGS lbfgs({parameters}, {.max_iter = 50,
                                        .tolerance_change = 1e-14,
                                        .line_search_fn = rt::optim::LineSearch::strong_wolfe});
  lbfgs.step([&] {
    lbfgs.zero_grad();
    rt::Tensor loss =
        rt::mse_loss(simulate(rt::from_eigen(start), parameters), rt::from_eigen(measured));
    loss.backward();
    return loss;
  });
  return material;
}

}  // namespace

int main() {
  // The host has a thread for each plate already.
  rt::set_num_threads(1);

  const std::vector<plate::Material> materials = {
      {0.05, 0.020}, {0.12, 0.002}, {0.18, 0.015}, {0.22, 0.005}};
  const Eigen::MatrixXd start = plate::hot_spot(24, 32);
  std::vector<std::future<plate::Material>> fits;
  for (const plate::Material& material : materials) {
    fits.push_back(
        std::async(std::launch::async, fit, std::cref(start), plate::simulate(start, material)));
  }

  bool all_found = true;
  for (size_t i = 0; i < materials.size(); ++i) {
    const plate::Material found = fits[i].get();
    fmt::print("plate {}: diffusivity {:.5f} (truly {}), cooling {:.5f} (truly {})\n", i, found[0],
               materials[i][0], found[1], materials[i][1]);
    all_found &= found.isApprox(materials[i], 1e-5);
  }
  return all_found ? 0 : 1;
}
