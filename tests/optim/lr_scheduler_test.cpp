#include "retape/optim/lr_scheduler.h"

#include <functional>

#include "optim/descent.h"
#include "retape/optim/adagrad.h"
#include "retape/optim/adam.h"
#include "retape/optim/sgd.h"

namespace retape {
namespace {

using namespace testing;
using namespace optim;

/// Compares a setting of the last group before each step.
void check_course(Optimizer& optimizer, LRScheduler&& schedule, const Values& expected,
                  const char* setting = "lr") {
  Values seen;
  for (size_t i = 0; i < expected.size(); ++i) {
    seen.push_back(optimizer.param_groups().back().get(setting));
    schedule.step();
  }
  check_near(tensor(seen), expected, 1e-9);
}

SequentialLR warm_cosine(Optimizer& optimizer) {
  return SequentialLR(optimizer,
                      {LinearLR(optimizer, {.start_factor = 0.25, .total_iters = 3}),
                       CosineAnnealingLR(optimizer, 3)},
                      {3});
}

TEST_CASE("schedules give PyTorch's rates") {
  SGD sgd({start()}, {.lr = 1});
  SUBCASE("step") { check_course(sgd, StepLR(sgd, 2, {.gamma = 0.5}), {1, 1, 0.5, 0.5, 0.25}); }
  SUBCASE("linear") {
    check_course(sgd, LinearLR(sgd, {.start_factor = 0.5, .end_factor = 0, .total_iters = 2}),
                 {0.5, 0.25, 0, 0});
  }
  SUBCASE("cosine, and on past its end") {
    check_course(sgd, CosineAnnealingLR(sgd, 4, {.eta_min = 0.2}),
                 {1, 0.882842712, 0.6, 0.317157288, 0.2, 0.317157288, 0.6});
  }
  SUBCASE("several steps") {
    check_course(sgd, MultiStepLR(sgd, {3, 1, 3}, {.gamma = 0.5}), {1, 0.5, 0.5, 0.125});
  }
  SUBCASE("exponential") { check_course(sgd, ExponentialLR(sgd, 0.5), {1, 0.5, 0.25}); }
  SUBCASE("constant") { check_course(sgd, ConstantLR(sgd, {0.25, 2}), {0.25, 0.25, 1, 1}); }
  SUBCASE("polynomial") {
    check_course(sgd, PolynomialLR(sgd, {4, 2}), {1, 0.5625, 0.25, 0.0625, 0, 0});
  }
  SUBCASE("warm restarts") {
    check_course(sgd, CosineAnnealingWarmRestarts(sgd, 1, {.t_mult = 3, .eta_min = 0.2}),
                 {1, 1, 0.8, 0.4, 1});
  }
  SUBCASE("cycles that halve") {
    check_course(sgd, CyclicLR(sgd, 1, 3, {2, 1, CyclicMode::triangular2}),
                 {1, 2, 3, 1, 1.5, 2, 1});
  }
  SUBCASE("cycles of the momentum, scaled by a function") {
    const auto scale = [](int64_t cycle) { return 1.0 / cycle; };
    check_course(sgd, CyclicLR(sgd, 1, 3, {.step_size_up = 1, .scale_fn = scale}),
                 {0.9, 0.8, 0.9, 0.85}, "momentum");
  }
  SUBCASE("lambda, for each group") {
    sgd.add_param_group({start()}, {{"lr", 6}});
    check_course(sgd, LambdaLR(sgd, [](int64_t epoch) { return 1.0 / (1 + epoch); }), {6, 3, 2});
  }
  SUBCASE("one cycle") {
    check_course(sgd, OneCycleLR(sgd, 2, 7, {.pct_start = 0.4}),
                 {0.08, 1.206702251, 1.988830871, 1.623491308, 0.925274205, 0.26695506, 8e-06});
  }
  SUBCASE("one cycle in three straight phases") {
    check_course(
        sgd,
        OneCycleLR(sgd, 2, 7,
                   {.pct_start = 0.4, .anneal_strategy = Anneal::linear, .three_phase = true}),
        {0.08, 1.146666667, 1.786666667, 0.72, 0.066668, 0.033338, 8e-06});
  }
  SUBCASE("one cycle of Adam's first beta") {
    Adam adam({start()});
    check_course(adam, OneCycleLR(adam, 2, 7, {.pct_start = 0.4}),
                 {0.95, 0.891317591, 0.850558459, 0.86882551}, "betas.0");
  }
  SUBCASE("a warm-up and then a cosine") {
    check_course(sgd, warm_cosine(sgd), {0.25, 0.5, 0.75, 1, 0.75, 0.25, 0});
  }
}

TEST_CASE("schedules compound, and keep a change made by hand") {
  SGD sgd({start()}, {.lr = 1});
  StepLR halves(sgd, 1, {.gamma = 0.5});
  LinearLR warmup(sgd, {.start_factor = 0.5, .total_iters = 1});
  halves.step();
  warmup.step();
  CHECK(sgd.lr() == 0.5);
  sgd.set_lr(8);
  halves.step();
  CHECK(halves.get_last_lr() == Values{4});
}

TEST_CASE("a cycle whose rise has no length starts at its peak") {
  SGD sgd({start()});
  check_course(sgd, OneCycleLR(sgd, 2, 2, {.pct_start = 0.5}), {2, 8e-6});
}

TEST_CASE("a constant factor may be zero, or last for no epoch") {
  SGD sgd({start()}, {.lr = 2});
  check_course(sgd, ConstantLR(sgd, {.factor = 0, .total_iters = 1}), {0, 2});
  check_course(sgd, ConstantLR(sgd, {.total_iters = 0}), {2, 2});
}

TEST_CASE("warm restarts take a part of an epoch, and save it") {
  SGD sgd({start()}, {.lr = 1});
  CosineAnnealingWarmRestarts saved(sgd, 3);
  CosineAnnealingWarmRestarts loaded(sgd, 3);
  saved.step(3.5);
  CHECK_ERROR(ValueError, "the epoch must be", saved.step(-0.25));
  loaded.load_state_dict(saved.state_dict());
  CHECK(loaded.last_epoch() == 3);
  check_course(sgd, std::move(loaded), {0.9330127019, 0.5, 0.0669872981});
}

TEST_CASE("a loaded schedule goes on from where it was") {
  SGD saved({start()}, {.lr = 1});
  SequentialLR schedule = warm_cosine(saved);
  schedule.step();
  schedule.step();

  SGD sgd({start()}, {.lr = 9});
  SequentialLR loaded = warm_cosine(sgd);
  sgd.load_state_dict(saved.state_dict());
  loaded.load_state_dict(schedule.state_dict());
  StateDict damaged = warm_cosine(saved).state_dict();
  damaged.erase("_schedulers.1.base_lrs.0");
  CHECK_ERROR(ValueError, "the saved state has 0", loaded.load_state_dict(damaged));
  CHECK(loaded.state_dict()["_schedulers.0.last_epoch"].item<int>() == 2);
  check_course(sgd, std::move(loaded), {0.75, 1, 0.75, 0.25});
}

using Maker = std::function<OwnedScheduler(Optimizer&)>;

std::vector<Maker> every_schedule() {
  return {[](Optimizer& o) { return StepLR(o, 2, {.gamma = 0.5}); },
          [](Optimizer& o) { return LinearLR(o); },
          [](Optimizer& o) { return CosineAnnealingLR(o, 8); },
          [](Optimizer& o) { return LambdaLR(o, [](int64_t epoch) { return 1.0 / (1 + epoch); }); },
          [](Optimizer& o) { return OneCycleLR(o, 2, 9); },
          warm_cosine,
          [](Optimizer& o) { return MultiStepLR(o, {2, 4}, {.gamma = 0.5}); },
          [](Optimizer& o) { return ExponentialLR(o, 0.5); },
          [](Optimizer& o) { return ConstantLR(o, {0.5, 4}); },
          [](Optimizer& o) { return PolynomialLR(o, {.total_iters = 9}); },
          [](Optimizer& o) { return CyclicLR(o, 1, 5, {.step_size_up = 4}); },
          [](Optimizer& o) { return CosineAnnealingWarmRestarts(o, 3); }};
}

Values settings_of(const Optimizer& optimizer) {
  Values all;
  for (const ParamGroup& group : optimizer.param_groups()) {
    all.insert(all.end(), {group.lr(), group.get("momentum")});
  }
  return all;
}

TEST_CASE("every schedule follows a group that is added later") {
  // The new group's rate after one step and after four, if it joins at step 1 with a rate of 2.
  const Values expected[] = {{1, 0.5},
                             {2.571428571, 4.285714286},
                             {1.77465039, 0.6417413951},
                             {0.6666666667, 0.3333333333},
                             {1.988830871, 0.9252742053},
                             {3, 0.5},
                             {1, 0.5},
                             {1, 0.125},
                             {2, 4},
                             {1.75, 1},
                             {3, 4},
                             {0.5, 0.5}};
  const std::vector<Maker> makers = every_schedule();
  for (size_t i = 0; i < makers.size(); ++i) {
    SGD sgd({start()}, {.lr = 1});
    const OwnedScheduler schedule = makers[i](sgd);
    schedule->step();
    const ParamGroup& added = sgd.add_param_group({start()}, {{"lr", 2}});
    schedule->step();
    const double first = added.lr();
    for (int step = 0; step < 3; ++step) schedule->step();
    check_near(tensor(Values{first, added.lr()}), expected[i], 1e-8);
    CHECK(added.get("momentum") == sgd.param_groups()[0].get("momentum"));
  }
}

TEST_CASE("where a cycle's peaks differ, a later group's own rate is its peak") {
  SGD sgd({start()});
  sgd.add_param_group({start()});
  OneCycleLR cycle(sgd, Values{1, 2}, 10);
  sgd.add_param_group({start()}, {{"lr", 5}});
  cycle.step();
  cycle.step();
  CHECK(cycle.get_last_lr() == Values{1, 2, 5});
}

TEST_CASE("every schedule gives the saved rates, in whichever order the two are loaded") {
  enum Order : uint8_t { optimizer_first, schedule_first, optimizer_before_making };
  for (const Maker& make : every_schedule()) {
    for (const Order order : {optimizer_first, schedule_first, optimizer_before_making}) {
      for (const int steps_with_both : {0, 2}) {
        SGD saved({start()}, {.lr = 1, .momentum = 0.5});
        const OwnedScheduler schedule = make(saved);
        schedule->step();
        schedule->step();
        saved.add_param_group({start()}, {{"lr", 3}});
        for (int step = 0; step < steps_with_both; ++step) schedule->step();

        SGD sgd({start()}, {.lr = 9});
        sgd.add_param_group({start()});
        if (order == optimizer_before_making) sgd.load_state_dict(saved.state_dict());
        const OwnedScheduler loaded = make(sgd);
        if (order == optimizer_first) sgd.load_state_dict(saved.state_dict());
        loaded->load_state_dict(schedule->state_dict());
        CHECK(loaded->get_last_lr() == schedule->get_last_lr());
        if (order == schedule_first) sgd.load_state_dict(saved.state_dict());
        for (int step = 0; step < 3; ++step) {
          CHECK(settings_of(sgd) == settings_of(saved));
          schedule->step();
          loaded->step();
        }
      }
    }
  }
}

TEST_CASE("a schedule's state without rates takes those that the optimiser has loaded") {
  SGD saved({start()}, {.lr = 1});
  LinearLR schedule(saved);
  schedule.step();
  StateDict state = schedule.state_dict();
  REQUIRE(state.erase("_last_lr.0"));

  SGD sgd({start()});
  sgd.load_state_dict(saved.state_dict());
  LinearLR loaded(sgd);
  loaded.load_state_dict(state);
  CHECK(sgd.lr() == saved.lr());

  sgd.load_state_dict(saved.state_dict());
  sgd.set_lr(7);
  loaded.load_state_dict(schedule.state_dict());
  CHECK(sgd.lr() == 7);
}

TEST_CASE("a plateau lowers the rate after its patience, then cools down") {
  SGD sgd({start()}, {.lr = 1});
  const ReduceLROnPlateauOptions options = {
      .factor = 0.5, .patience = 1, .cooldown = 1, .min_lr = 0.3};
  StateDict saved = ReduceLROnPlateau(sgd, options).state_dict();
  Values rates;
  for (const double metric : {5.0, 4.0, 3.9999, testing::nan, 9.0, 9.0, 9.0, 1.0}) {
    ReduceLROnPlateau plateau(sgd, options);
    plateau.load_state_dict(saved);
    plateau.step(metric);
    saved = plateau.state_dict();
    rates.push_back(sgd.lr());
  }
  CHECK(rates == Values{1, 1, 1, 0.5, 0.5, 0.5, 0.3, 0.3});
}

TEST_CASE("schedules refuse what makes no sense") {
  SGD sgd({start()}, {.lr = 1});
  Adagrad adagrad({start()});
  CHECK_ERROR(ValueError, "step_size must be at least 1", StepLR(sgd, 0));
  CHECK_ERROR(ValueError, "start_factor", LinearLR(sgd, {.start_factor = 0}));
  CHECK_ERROR(ValueError, "T_max", CosineAnnealingLR(sgd, 0));
  CHECK_ERROR(ValueError, "the new lr", LambdaLR(sgd, [](int64_t) { return -1.0; }));
  CHECK_ERROR(ValueError, "each of 1 groups", OneCycleLR(sgd, Values{1, 2}, 5));
  CHECK_ERROR(ValueError, "no momentum", OneCycleLR(adagrad, 1, 5));
  CHECK_ERROR(ValueError, "one schedule more", SequentialLR(sgd, {StepLR(sgd, 1)}, {1}));
  CHECK_ERROR(ValueError, "its optimiser", SequentialLR(sgd, {StepLR(adagrad, 1)}, {}));
  CHECK_ERROR(ValueError, "factor", ReduceLROnPlateau(sgd, {.factor = 1}));
  CHECK(sgd.lr() == 1);

  OneCycleLR cycle(sgd, 1, 1);
  cycle.step();
  CHECK_ERROR(ValueError, "step 2 is beyond", cycle.step());
}

}  // namespace
}  // namespace retape
