#include "optim/descent.h"
#include "retape/optim/adadelta.h"
#include "retape/optim/adamax.h"
#include "retape/optim/nadam.h"
#include "retape/optim/radam.h"
#include "retape/optim/rprop.h"

namespace retape {
namespace {

using namespace testing;

/// The expected values are torch.optim's in float64. RAdam adapts from its sixth step on.
template <class Optimizer, class Options>
void check_nine_steps(const Options& options, const Values& expected) {
  for (const DType dtype : {float64, float32}) {
    Optimizer optimizer({start(dtype)}, options);
    descend(optimizer, 9);
    check_near(optimizer.parameters()[0], expected, dtype == float64 ? 1e-13 : 2e-6);
  }
}

TEST_CASE("Adadelta follows PyTorch") {
  const auto check = check_nine_steps<optim::Adadelta, optim::AdadeltaOptions>;
  check({}, {0.9698961126247054, -2.0304617256590873, 0.4698270367309621});
  check({.lr = 0.5, .rho = 0.7, .eps = 0.01, .weight_decay = 0.3, .maximize = true},
        {2.1577091722878414, -1.1466897735873571, 1.541615268606916});
}

TEST_CASE("Adamax follows PyTorch") {
  const auto check = check_nine_steps<optim::Adamax, optim::AdamaxOptions>;
  check({}, {0.9819694069838366, -2.0179497369510684, 0.4819843595390995});
  check({.lr = 0.1, .betas = {0.5, 0.9}, .eps = 0.01, .weight_decay = 0.3, .maximize = true},
        {1.857409679791003, -1.0527835407181978, 1.3754174258004617});
}

TEST_CASE("NAdam follows PyTorch") {
  const auto check = check_nine_steps<optim::NAdam, optim::NAdamOptions>;
  check({}, {0.9855457174638499, -2.014498589953742, 0.485537102396542});
  check({.lr = 0.1,
         .betas = {0.5, 0.9},
         .eps = 0.01,
         .weight_decay = 0.3,
         .momentum_decay = 0.5,
         .decoupled_weight_decay = true,
         .maximize = true},
        {1.6166754873896478, -0.8406369271417709, 1.223623125529107});
}

TEST_CASE("RAdam follows PyTorch") {
  const auto check = check_nine_steps<optim::RAdam, optim::RAdamOptions>;
  check({}, {0.9934117304135912, -2.0130902638678285, 0.49453476126020096});
  check({.lr = 0.1,
         .betas = {0.5, 0.9},
         .eps = 0.01,
         .weight_decay = 0.3,
         .decoupled_weight_decay = true,
         .maximize = true},
        {1.4963284327634587, -0.6067150340596259, 0.9862892251334392});
}

TEST_CASE("Rprop follows PyTorch") {
  const auto check = check_nine_steps<optim::Rprop, optim::RpropOptions>;
  check({}, {0.7920109824000001, -2.2079890176, 0.2920109824});
  check({.lr = 0.3, .etas = {0.3, 1.5}, .step_sizes = {0.05, 0.5}, .maximize = true},
        {5.25, 2.25, 4.75});
}

TEST_CASE("Rprop sees the signs of gradients whose product underflows") {
  const Tensor p = zeros(2, {.requires_grad = true});
  optim::Rprop rprop({p}, {.lr = 1, .etas = {0.5, 2}});
  for (const double second : {1e-30, -1e-30}) {
    p.set_grad(tensor({1e-30, second}));
    rprop.step();
  }
  CHECK(values(p) == Values{-3, -1});
  CHECK(values(rprop.state(p)["step_size"]) == Values{2, 0.5});
}

TEST_CASE("settings and state that make no sense are refused before a parameter changes") {
  CHECK_ERROR(ValueError, "rho must be in [0, 1]", optim::Adadelta({start()}, {.rho = 1.5}));
  CHECK_ERROR(ValueError, "the first of etas", optim::Rprop({start()}, {.etas = {1.2, 0.5}}));
  CHECK_ERROR(ValueError, "step_sizes", optim::Rprop({start()}, {.step_sizes = {2, 1}}));

  optim::Rprop rprop({start()});
  rprop.add_param_group({start()}, {{"etas.1", 0.9}});
  CHECK_ERROR(ValueError, "the second above 1", descend(rprop, 1));
  CHECK_SAME(rprop.parameters()[0], start());

  optim::NAdam nadam({start()});
  descend(nadam, 1);
  StateDict saved = nadam.state_dict();
  saved.erase("state.0.mu_product");
  CHECK_ERROR(ValueError, R"(no "mu_product")", nadam.load_state_dict(saved));
}

}  // namespace
}  // namespace retape
