#include "retape/optim/lbfgs.h"

#include "optim/descent.h"

namespace retape {
namespace {

using namespace testing;
using namespace optim;

void step_on_rosenbrock(LBFGS& lbfgs) {
  lbfgs.step([&] {
    lbfgs.zero_grad();
    const Tensor& x = lbfgs.parameters()[0];
    const Tensor& y = lbfgs.parameters()[1];
    Tensor loss = 100 * (y - x * x).square() + (1 - x).square();
    loss.backward();
    return loss;
  });
}

Tensor point_of(const LBFGS& lbfgs) { return stack(lbfgs.parameters()).detach(); }

TEST_CASE("L-BFGS follows PyTorch") {
  const auto check = [](const LBFGSOptions& options, const Values& expected, int evaluations) {
    LBFGS lbfgs({leaf(-1.2), leaf(1.0)}, options);
    step_on_rosenbrock(lbfgs);
    step_on_rosenbrock(lbfgs);
    check_near(point_of(lbfgs), expected, 1e-9);
    CHECK(lbfgs.state_dict()["state.0.func_evals"].item<int>() == evaluations);
  };
  check({.lr = 0.5, .max_iter = 6, .history_size = 3}, {-1.005618257164477, 1.0010505677398602},
        12);
  check({.max_iter = 6, .max_eval = 20, .line_search_fn = LineSearch::strong_wolfe},
        {-0.34877876200144664, 0.12519507039453415}, 15);
}

TEST_CASE("L-BFGS reaches the minimum, and does so alike after loading") {
  const LBFGSOptions options = {.line_search_fn = LineSearch::strong_wolfe};
  LBFGS saved({leaf(-1.2), leaf(1.0)}, options);
  step_on_rosenbrock(saved);
  const Values halfway = values(point_of(saved));
  LBFGS loaded({leaf(halfway[0]), leaf(halfway[1])}, options);
  loaded.load_state_dict(saved.state_dict());
  for (LBFGS* lbfgs : {&saved, &loaded, &saved, &loaded}) step_on_rosenbrock(*lbfgs);
  check_near(point_of(saved), {1, 1}, 1e-4);
  CHECK_SAME(point_of(loaded), point_of(saved));

  LBFGS longer({leaf(1.0), leaf({1.0, 2.0})});
  CHECK_ERROR(ShapeError, "have 3 elements", longer.load_state_dict(saved.state_dict()));
}

TEST_CASE("the line search backs away from where the loss is undefined") {
  const Tensor x = leaf(5.0);
  LBFGS lbfgs({x}, {.lr = 20, .max_iter = 50, .line_search_fn = LineSearch::strong_wolfe});
  lbfgs.step([&] {
    lbfgs.zero_grad();
    Tensor loss = x - x.log();
    loss.backward();
    return loss;
  });
  check_near(x, {1}, 1e-3);
}

TEST_CASE("a closure that throws leaves L-BFGS where it was") {
  const Tensor p = start();
  LBFGS lbfgs({p}, {.lr = 0.1});
  int calls = 0;
  const auto failing = [&] {
    if (++calls == 3) throw IoError("no more data");
    lbfgs.zero_grad();
    Tensor loss = p.square().sum();
    loss.backward();
    return loss;
  };
  CHECK_ERROR(IoError, "no more data", lbfgs.step(failing));
  CHECK(values(p) == values(start()));
  CHECK(lbfgs.state(p).empty());
  CHECK_ERROR(ValueError, "needs a closure", lbfgs.step());
  CHECK_ERROR(ValueError, "must return the loss", lbfgs.step([] { return Tensor(); }));
  lbfgs.add_param_group({start()});
  CHECK_ERROR(ValueError, "one group", lbfgs.step(failing));
}

}  // namespace
}  // namespace retape
