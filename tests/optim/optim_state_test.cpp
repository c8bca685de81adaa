#include <cmath>

#include "optim/descent.h"
#include "retape/io/files.h"
#include "retape/optim/adadelta.h"
#include "retape/optim/adagrad.h"
#include "retape/optim/adam.h"
#include "retape/optim/adamax.h"
#include "retape/optim/nadam.h"
#include "retape/optim/radam.h"
#include "retape/optim/rmsprop.h"
#include "retape/optim/rprop.h"
#include "retape/optim/sgd.h"

namespace retape {
namespace {

using namespace testing;
using namespace optim;

Tensor copy_of(const Tensor& parameter) { return parameter.detach().clone().requires_grad_(); }

/// Signs of a running mean, to show an optimiser with settings and state of its own.
struct Signum : Optimizer {
  explicit Signum(const std::vector<Tensor>& parameters)
      : Optimizer("Signum", parameters, {{"lr", 0.25}, {"beta", 0.5, Setting::below_one}}) {}

  void update() override {
    for (ParamGroup& group : param_groups()) {
      for (auto& [p, state] : group) {
        if (!state.contains("mean")) state.set("mean", zeros_like(p));
        state["mean"].lerp_(p.grad(), 1 - group.get("beta"));
        p.sub_(state["mean"].sign(), {.alpha = group.lr()});
      }
    }
  }
};

TEST_CASE("a user's optimiser has groups and a closure") {
  const Tensor a = start();
  const Tensor b = start();
  Signum signum({a});
  signum.add_param_group({b}, {{"lr", 1}});
  const NoGrad off;
  const Tensor loss = signum.step([&] {
    Tensor total = (a * a + b * b).sum();
    total.backward();
    return total;
  });
  CHECK(loss.item<double>() == 10.5);
  CHECK(values(a) == Values{0.75, -1.75, 0.25});
  CHECK(values(b) == Values{0, -1, -0.5});
}

TEST_CASE("a group steps as an optimiser of its own would") {
  AdamW grouped({start()}, {.lr = 0.1, .betas = {0.5, 0.8}});
  grouped.add_param_group({start()}, {{"lr", 0.02}, {"weight_decay", 0}});
  AdamW first({start()}, {.lr = 0.1, .betas = {0.5, 0.8}});
  AdamW second({start()}, {.lr = 0.02, .betas = {0.5, 0.8}, .weight_decay = 0});
  for (Optimizer* optimizer : {&grouped, &first, &second}) descend(*optimizer, 3);
  CHECK_SAME(grouped.parameters()[0], first.parameters()[0]);
  CHECK_SAME(grouped.parameters()[1], second.parameters()[0]);
}

TEST_CASE("a group that makes no sense is not added") {
  Adam adam({start()});
  CHECK_ERROR(ValueError, "in another group",
              adam.add_param_group({start(), adam.parameters()[0]}));
  CHECK_ERROR(ValueError, R"(no setting "decay", only lr, betas.0)",
              adam.add_param_group({start()}, {{"decay", 0}}));
  CHECK_ERROR(ValueError, "amsgrad must be true or false",
              adam.param_groups()[0].set("amsgrad", 2));
  CHECK(adam.param_groups().size() == 1);
  CHECK(adam.parameters().size() == 1);
}

TEST_CASE("state is open to change") {
  const Tensor p = start();
  SGD sgd({p}, {.lr = 1, .momentum = 0.5, .dampening = 0.5});
  p.set_grad(ones_like(p));
  sgd.state(p).set("momentum_buffer", tensor({2, 4, 6}));
  sgd.step();
  CHECK(values(sgd.state(p)["momentum_buffer"]) == Values{1.5, 2.5, 3.5});
  sgd.state(p) = {};
  sgd.step();
  CHECK(values(p) == Values{-1.5, -5.5, -4});
  CHECK_ERROR(ValueError, "not one of its parameters", sgd.state(start()));
}

TEST_CASE("zero_grad can keep the gradients, which then go on moving the parameter") {
  const Tensor p = start();
  SGD sgd({p}, {.lr = 1, .momentum = 0.5});
  p.set_grad(ones_like(p));
  sgd.step();
  sgd.zero_grad({.set_to_none = false});
  sgd.step();
  CHECK(values(p) == Values{-0.5, -3.5, -1});
}

TEST_CASE("a state dict has PyTorch's names") {
  SGD sgd({start(), start().requires_grad_(false)}, {.momentum = 0.5});
  sgd.add_param_group({start()});
  descend(sgd, 1);
  std::string names;
  for (const auto& [name, value] : sgd.state_dict()) {
    if (!name.starts_with("param_groups.0")) names += name + " ";
  }
  CHECK(names ==
        "state.0.momentum_buffer state.2.momentum_buffer param_groups.1.lr param_groups.1.momentum "
        "param_groups.1.dampening param_groups.1.weight_decay param_groups.1.nesterov "
        "param_groups.1.maximize param_groups.1.params.0 ");
  CHECK(sgd.state_dict()["param_groups.1.params.0"].item<int>() == 2);
}

TEST_CASE_TEMPLATE("a loaded optimiser goes on as the saved one does", T, SGD, Adam, AdamW, RMSprop,
                   Adagrad, Adadelta, Adamax, NAdam, RAdam, Rprop, Signum) {
  T saved({start(), start(bfloat16)});
  saved.set_lr(0.03);
  if (saved.param_groups()[0].contains("momentum")) saved.param_groups()[0].set("momentum", 0.5);
  descend(saved, 3);
  T loaded({copy_of(saved.parameters()[0]), copy_of(saved.parameters()[1])});
  loaded.load_state_dict(saved.state_dict());
  descend(saved, 3);
  descend(loaded, 3);
  for (const int i : {0, 1}) CHECK_SAME(loaded.parameters()[i], saved.parameters()[i]);
}

// The file is from torch.save, after two of five steps of descend() from start() at a rate of 0.1.
TEST_CASE("Adam takes over from PyTorch's") {
  const StateDict file = load(RETAPE_TESTS "/optim/fixtures/adam.pt");
  Adam adam({copy_of(file["parameter"].to(get_default_device()))});
  adam.load_state_dict(file.under("optimizer."));
  descend(adam, 3);
  check_near(adam.parameters()[0], {0.5022424358476295, -2.502146736004738, 0.0008036925186796634});
}

TEST_CASE("a state dict that does not fit changes nothing") {
  Adam other({start(), start()}, {.lr = 0.5});
  descend(other, 1);
  Adam adam({start(), start()}, {.lr = 0.1});
  Adam untouched({start(), start()}, {.lr = 0.1});
  descend(adam, 2);
  const auto load_with = [&](const char* name, const Tensor& value) {
    StateDict saved = other.state_dict();
    value.defined() ? saved.set(name, value) : void(saved.erase(name));
    adam.load_state_dict(saved);
  };
  CHECK_ERROR(ShapeError, "its exp_avg has (4,)", load_with("state.1.exp_avg", ones({4})));
  CHECK_ERROR(ValueError, R"(no "exp_avg")", load_with("state.1.exp_avg", {}));
  CHECK_ERROR(ValueError, "one real number", load_with("state.1.step", ones({2})));
  CHECK_ERROR(ValueError, "belongs to no parameter", load_with("state.2.step", ones({})));
  CHECK_ERROR(ValueError, "lr must be", load_with("param_groups.0.lr", tensor(NAN)));
  CHECK_ERROR(ValueError, "the saved one has 1", load_with("param_groups.0.params.1", {}));
  CHECK_ERROR(ValueError, "twice", load_with("param_groups.0.params.1", tensor(0)));
  CHECK_ERROR(ValueError, "more groups", load_with("param_groups.1.lr", tensor(1)));
  CHECK_ERROR(ValueError, R"(lacks "param_groups.0.betas.0")",
              adam.load_state_dict(SGD({start(), start()}).state_dict()));
  descend(adam, 1);
  descend(untouched, 3);
  CHECK_SAME(adam.parameters()[1], untouched.parameters()[1]);
}

}  // namespace
}  // namespace retape
