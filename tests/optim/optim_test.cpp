#include <cmath>

#include "optim/descent.h"
#include "retape/nn/linear.h"
#include "retape/nn/sequential.h"
#include "retape/optim/adagrad.h"
#include "retape/optim/adam.h"
#include "retape/optim/rmsprop.h"
#include "retape/optim/sgd.h"

namespace retape {
namespace {

using namespace testing;

using optim::Adam;
using optim::SGD;

template <class Optimizer, class Options>
void check_five_steps(const Options& options, const Values& expected) {
  for (const DType dtype : {float64, float32}) {
    Optimizer optimizer({start(dtype)}, options);
    descend(optimizer, 5);
    check_near(optimizer.parameters()[0], expected, dtype == float64 ? 1e-13 : 2e-6);
  }
}

// Each expected value is torch.optim's in float64, after five steps of descend() from start().

TEST_CASE("SGD follows PyTorch") {
  const auto check = check_five_steps<SGD, optim::SGDOptions>;
  check({.lr = 0.1}, {0.4164364132105289, -4.424407844559399, -0.01367370866090694});
  check({.lr = 0.05, .momentum = 0.9},
        {0.2023323542045761, -4.362753079717346, -0.1845419841145272});
  check({.lr = 0.05, .momentum = 0.9, .dampening = 0.3},
        {0.3591897847981763, -3.711021475477903, -0.04533325629611328});
  check({.lr = 0.05, .weight_decay = 0.2},
        {0.654762783680809, -2.684130570625133, 0.2207003255905326});
  check({.lr = 0.02, .momentum = 0.8, .weight_decay = 0.1, .nesterov = true},
        {0.62411155680332, -2.813195861233431, 0.1902417619163747});
  check({.lr = 0.02, .momentum = 0.9, .weight_decay = 0.1, .maximize = true},
        {1.3222195249853543, -1.3326961150932188, 0.7694521017265229});
}

Values after_adam() { return {0.5022424358476295, -2.502146736004738, 0.0008036925186796634}; }

TEST_CASE("Adam follows PyTorch") {
  const auto check = check_five_steps<Adam, optim::AdamOptions>;
  check({}, {0.9950002213542503, -2.005000349263135, 0.4950001098785514});
  check({.lr = 0.1}, after_adam());
  check({.lr = 0.1, .betas = {0.5, 0.8}, .eps = 0.01},
        {0.5110675239432934, -2.509995165915612, 0.007397709468315236});
  check({.lr = 0.1, .weight_decay = 0.3},
        {0.5030750787472674, -2.502217757267876, 0.002180093614485595});
  check({.lr = 0.1, .betas = {0.5, 0.5}, .amsgrad = true},
        {0.5018354672479972, -2.499149453186159, 3.830729508395858e-05});
  check({.lr = 0.1, .weight_decay = 0.3, .maximize = true},
        {1.5016307078810056, -1.5043015673270768, 1.0003615358625069});
}

TEST_CASE("AdamW follows PyTorch") {
  const auto check = check_five_steps<optim::AdamW, optim::AdamWOptions>;
  check({.lr = 0.1}, {0.498268563484047, -2.491149502861593, -0.0006912157187664442});
  check({.lr = 0.1, .weight_decay = 0.3, .amsgrad = true, .maximize = true},
        {1.3309361138087366, -1.2543666815963777, 0.901237093941792});
}

TEST_CASE("RMSprop follows PyTorch") {
  const auto check = check_five_steps<optim::RMSprop, optim::RMSpropOptions>;
  check({}, {0.683942883506352, -2.3400859490879444, 0.17911469605666597});
  check({.lr = 0.02,
         .alpha = 0.8,
         .eps = 0.01,
         .weight_decay = 0.1,
         .momentum = 0.5,
         .centered = true,
         .maximize = true},
        {1.3502074389467922, -1.666166687931939, 0.84478749559748});
}

TEST_CASE("centred RMSprop's step stays bounded under a steady gradient") {
  const Tensor w = zeros(40, {.requires_grad = true});
  optim::RMSprop rmsprop({w}, {.lr = 1, .alpha = 0.5, .centered = true});
  (w * linspace(0.1, 3, 40)).sum().backward();
  for (int step = 0; step < 40; ++step) rmsprop.step();
  // The deviation counts as at least sqrt(2^-23) of the gradient.
  CHECK(((w < -40) & (w > -40 * 2897)).all().item<bool>());
}

TEST_CASE("Adagrad follows PyTorch") {
  const auto check = check_five_steps<optim::Adagrad, optim::AdagradOptions>;
  check({}, {0.9677783172275851, -2.032469784242011, 0.4677299647896552});
  check({.lr = 0.3,
         .lr_decay = 0.2,
         .weight_decay = 0.1,
         .initial_accumulator_value = 0.5,
         .maximize = true},
        {1.7586267475175632, -1.3168949523813809, 1.209571157360448});
}

TEST_CASE("set_lr takes effect at the next step") {
  Adam adam({start()});
  for (int i = 1; i <= 5; ++i) {
    adam.set_lr(0.1 / i);
    descend(adam, 1);
  }
  check_near(adam.parameters()[0], {0.7720495140543115, -2.228741950514159, 0.27182447108507396});

  SGD sgd({start()}, {.lr = 5});
  sgd.set_lr(0.1);
  descend(sgd, 5);
  CHECK(sgd.lr() == 0.1);
  check_near(sgd.parameters()[0], {0.4164364132105289, -4.424407844559399, -0.01367370866090694});
}

// What holds for one optimiser must hold for the other, each with state to carry.
struct WithAdam : Adam {
  explicit WithAdam(const std::vector<Tensor>& parameters) : Adam(parameters, {.lr = 0.1}) {}
};

struct WithMomentum : SGD {
  explicit WithMomentum(const std::vector<Tensor>& parameters)
      : SGD(parameters, {.lr = 0.02, .momentum = 0.9}) {}
};

template <class Optimizer>
Values plainly_stepped(const Tensor& from, int steps) {
  Optimizer optimizer({from.detach().clone(MemoryFormat::contiguous).requires_grad_()});
  descend(optimizer, steps);
  return values(optimizer.parameters()[0]);
}

TEST_CASE_TEMPLATE("a parameter given twice steps once", Optimizer, WithAdam, WithMomentum) {
  const Tensor p = start();
  Optimizer optimizer({p, p});
  descend(optimizer, 5);
  check_near(p, plainly_stepped<Optimizer>(start(), 5));
}

TEST_CASE_TEMPLATE("a parameter without a gradient waits", Optimizer, WithAdam, WithMomentum) {
  const Tensor late = start().requires_grad_(false);
  Optimizer optimizer({start(), late, tensor({1, 2}), zeros({0}, {.requires_grad = true})});
  optimizer.step();
  descend(optimizer, 3);
  CHECK(values(late) == values(start()));
  late.requires_grad_();
  descend(optimizer, 2);
  check_near(late, plainly_stepped<Optimizer>(start(), 2));
}

TEST_CASE_TEMPLATE("strides do not change a step", Optimizer, WithAdam, WithMomentum) {
  const Tensor base = rand({3, 4}, {.dtype = float64});
  const Tensor transposed = base.clone().t().requires_grad_();
  const Tensor whole = base.clone();
  const Tensor gappy = whole.slice(1, 0, 4, 2).requires_grad_();
  Optimizer optimizer({transposed, gappy});
  descend(optimizer, 3);
  check_near(transposed, plainly_stepped<Optimizer>(base.t(), 3));
  check_near(gappy, plainly_stepped<Optimizer>(base.slice(1, 0, 4, 2), 3));
  CHECK(values(whole.slice(1, 1, 4, 2)) == values(base.slice(1, 1, 4, 2)));
}

TEST_CASE("parameters over one memory each get their update") {
  for (const DType dtype : {float32, bfloat16}) {
    for (const int64_t stride : {1, 2}) {
      const Tensor memory = full({200'000}, 8, {.dtype = dtype}).slice(0, 0, 200'000, stride);
      const Tensor a = memory.detach().requires_grad_();
      const Tensor b = memory.detach().requires_grad_();
      a.set_grad(full_like(a, 1));
      b.set_grad(full_like(b, 2));
      SGD({a, b}, {.lr = 1}).step();
      CHECK(memory.eq(5).all().item<bool>());
    }
  }
}

TEST_CASE("each parameter may have a group of its own") {
  const auto make = [] {
    Adam adam({start()});
    for (int i = 1; i < 12; ++i) adam.add_param_group({start()}, {{"lr", 0.01 * i}});
    return adam;
  };
  Adam adam = make();
  for (const Tensor& p : adam.parameters()) p.set_grad(ones_like(p));
  adam.step();
  adam.state(adam.parameters()[11])["exp_avg"].fill_(4);
  Adam loaded = make();
  loaded.set_lr(1);
  loaded.load_state_dict(adam.state_dict());
  CHECK(loaded.param_groups()[11].lr() == 0.01 * 11);
  CHECK(values(loaded.state(loaded.parameters()[11])["exp_avg"]) == Values{4, 4, 4});
  CHECK_ERROR(ValueError, "another group", loaded.add_param_group({loaded.parameters()[7]}));
  CHECK_ERROR(ValueError, "not one of its", loaded.state(start()));
}

TEST_CASE("threads share long parameters without a seam") {
  const auto stepped = [](int64_t length) {
    const Tensor p = start().detach().repeat({length}).requires_grad_();
    optim::RMSprop rmsprop({start(), p, start()}, {.momentum = 0.5, .centered = true});
    descend(rmsprop, 2);
    return p.detach();
  };
  CHECK_CLOSE(stepped(20'001), stepped(1).repeat({20'001}), {1e-12, 0});
}

TEST_CASE("Adam reads a gradient in any layout") {
  const Tensor p = zeros({2, 2}, {.dtype = float64, .requires_grad = true});
  p.set_grad(tensor({1, -1}, p.options()).expand({2, 2}));
  Adam({p}, {.lr = 1, .eps = 0}).step();
  check_near(p, {-1, 1, -1, 1});
}

TEST_CASE_TEMPLATE("a complex parameter steps as two reals", Optimizer, WithAdam, WithMomentum) {
  const Tensor pairs = rand({3, 2}, {.dtype = float64});
  const Tensor p = pairs.clone().view_as_complex().requires_grad_();
  Optimizer optimizer({p});
  descend(optimizer, 3);
  check_near(p.view_as_real(), plainly_stepped<Optimizer>(pairs, 3));
}

TEST_CASE("Adam steps parameters of several dtypes together") {
  Adam adam({start(float16), start(bfloat16), start(float32), start()}, {.lr = 0.1});
  descend(adam, 5);
  // Five roundings, each of at most half the spacing of numbers between 2 and 4.
  check_near(adam.parameters()[0], after_adam(), 5 * 0x1p-10);
  check_near(adam.parameters()[1], after_adam(), 5 * 0x1p-7);
  check_near(adam.parameters()[2], after_adam(), 2e-6);
  check_near(adam.parameters()[3], after_adam());
}

TEST_CASE("Adam's moments do not underflow for a float16 parameter") {
  const Tensor p = ones({2}, {.dtype = float16, .requires_grad = true});
  p.set_grad(tensor({1e-4, 0.0}, p.options()));
  Adam({p}, {.lr = 0.25}).step();
  CHECK(values(p) == Values{0.75, 1});
}

TEST_CASE_TEMPLATE("state follows Module::to", Optimizer, WithAdam, WithMomentum) {
  nn::Linear layer(1, 3);
  layer.bias = start(float32);
  Optimizer optimizer(layer.parameters());
  descend(optimizer, 2);
  layer.to(float64);
  descend(optimizer, 3);
  CHECK(layer.bias.dtype() == float64);
  check_near(layer.bias, plainly_stepped<Optimizer>(start(), 5), 2e-6);
}

TEST_CASE_TEMPLATE("a step spoils the tape before it", Optimizer, WithAdam, WithMomentum) {
  const Tensor p = start();
  Optimizer optimizer({p});
  const Tensor loss = (p * p).sum();
  loss.backward({.retain_graph = true});
  optimizer.step();
  CHECK(values(p.grad()) == Values{2, -4, 1});
  CHECK(p.is_leaf());
  CHECK_ERROR(AutogradError, "changed in place", loss.backward());
}

TEST_CASE_TEMPLATE("a step that fails changes nothing", Optimizer, WithAdam, WithMomentum) {
  const Tensor p = start();
  const double constants[] = {1, 2, 3};
  Optimizer read_only({p, from_blob(constants, {3}).requires_grad_()});
  CHECK_ERROR(ValueError, "parameter 1 is read-only", descend(read_only, 1));
  Optimizer expanded({p, ones({1}).expand({3}).requires_grad_()});
  CHECK_ERROR(ValueError, "overlap", descend(expanded, 1));
  Optimizer reshaped({p, start()});
  CHECK(values(p) == values(start()));
  descend(reshaped, 1);
  reshaped.parameters()[1].set_data(ones({4}));
  CHECK_ERROR(ShapeError, "parameter 1 has shape (4,), but its", descend(reshaped, 1));
  CHECK(values(p) == plainly_stepped<Optimizer>(start(), 1));
}

TEST_CASE("optimisers refuse what makes no sense") {
  const std::vector<Tensor> p = {start()};
  CHECK_ERROR(ValueError, "Adam: there are no parameters", Adam(std::vector<Tensor>()));
  CHECK_ERROR(ValueError, "parameter 1 is undefined", Adam({p[0], Tensor()}));
  CHECK_ERROR(AutogradError, "SGD: parameter 0", SGD({p[0] * 2}));
  CHECK_ERROR(ValueError, "lr", Adam(p, {.lr = -1}));
  CHECK_ERROR(ValueError, "lr", Adam(p).set_lr(NAN));
  CHECK_ERROR(ValueError, "betas.1 must be in [0, 1)", Adam(p, {.betas = {0.9, 1}}));
  CHECK_ERROR(ValueError, "eps", Adam(p, {.eps = -1}));
  CHECK_ERROR(ValueError, "momentum", SGD(p, {.momentum = -1}));
  CHECK_ERROR(ValueError, "nesterov", SGD(p, {.nesterov = true}));
}

TEST_CASE("a small network learns exclusive or") {
  manual_seed(0);
  nn::Sequential net(nn::Linear(2, 16), relu, nn::Linear(16, 2));
  Adam adam(net.parameters(), {.lr = 0.05});
  const Tensor x = tensor({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}, {1.0, 1.0}});
  const Tensor y = tensor({0, 1, 1, 0});
  for (int i = 0; i < 200; ++i) {
    adam.zero_grad();
    cross_entropy(net(x), y).backward();
    adam.step();
  }
  CHECK(cross_entropy(net(x), y).item<double>() < 0.01);
}

}  // namespace
}  // namespace retape
