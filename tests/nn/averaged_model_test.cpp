#include "retape/nn/averaged_model.h"

#include "retape/compile.h"
#include "retape/nn/dropout.h"
#include "retape/nn/linear.h"
#include "retape/nn/normalization.h"
#include "retape/nn/sequential.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

struct Scaled : nn::Model<Scaled> {
  void members(nn::Visitor& v) override {
    v("gain", gain);
    v.buffer("mask", mask);
    v.buffer("position", position);
  }
  Tensor forward(const Tensor& x) const { return gain * x; }

  void set(double value) const {
    gain.detach().fill_(value);
    mask[0] = value;
    position.fill_(static_cast<int64_t>(value));
  }

  Tensor gain = full({1}, nan, {.requires_grad = true});
  Tensor mask = full({2}, -inf);
  Tensor position = zeros({}, {int64});
};

TEST_CASE("an AveragedModel weighs its updates equally or exponentially, after copying the first") {
  const Scaled model;
  nn::AveragedModel equal(model);
  nn::AveragedModel exponential(model, {.decay = 0.75, .use_buffers = true});
  for (const double value : {16, 32, 48}) {
    model.set(value);
    equal.update_parameters(model);
    exponential.update_parameters(model);
  }
  CHECK_CLOSE(equal(ones(1)), tensor({32.0}));
  CHECK_SAME(equal.module.mask, tensor({48.0, -inf}));
  CHECK_SAME(exponential.module.gain, tensor({27.0}));
  CHECK_SAME(exponential.module.mask, tensor({27.0, -inf}));
  CHECK_SAME(exponential.module.position, tensor(48));

  nn::AveragedModel resumed(model);
  resumed.load_state_dict(equal.clone().state_dict());
  resumed.to(float64);
  model.set(0);
  resumed.update_parameters(model);
  CHECK(resumed.module.gain.item<double>() == doctest::Approx(24));
}

TEST_CASE("an update that does not fit changes nothing") {
  nn::AveragedModel average(nn::Sequential{nn::Linear(2, 2), nn::Linear(2, 2)});
  const Tensor before = average.parameters()[0].clone();
  CHECK_ERROR(ShapeError, "parameter 2 has shape (2, 2)",
              average.update_parameters(nn::Sequential{nn::Linear(2, 2), nn::Linear(2, 3)}));
  CHECK_ERROR(ValueError, "has 4 parameters", average.update_parameters(nn::Linear(2, 2)));
  CHECK_SAME(average.parameters()[0], before);
  CHECK_SAME(average.n_averaged, tensor(0));
  CHECK_ERROR(ValueError, "decay", nn::AveragedModel(nn::Linear(2, 2), {.decay = 1.5}));
}

TEST_CASE("a compiled step updates an average as an eager one does") {
  Scaled model;
  nn::AveragedModel eager(model);
  nn::AveragedModel replayed(model);
  const auto update = compile(
      [](nn::AveragedModel<Scaled>& average, const Scaled& now) { average.update_parameters(now); },
      {.fullgraph = true});
  for (int step = 0; step < 8; ++step) {
    model.set(0.3 * step * step);
    eager.update_parameters(model);
    update(replayed, model);
    CHECK_SAME(replayed.module.gain, eager.module.gain);
  }
  CHECK(update.report().replayed_calls > 0);
}

TEST_CASE("update_bn averages over the batches, and puts back modes, momenta and what it spoils") {
  nn::Sequential net{nn::BatchNorm1d(1), nn::Dropout()};
  auto& norm = net.at<nn::BatchNorm1d>(0);
  norm.running_mean.fill_(100);
  norm.eval();
  const std::vector<Tensor> batches{tensor({{0.0}, {2.0}}), tensor({{3.0}, {7.0}})};
  nn::update_bn(batches, net);
  CHECK_CLOSE(norm.running_var, tensor({5.0}));
  CHECK_ERROR(ValueError, "no batch", nn::update_bn(std::vector<Tensor>(), net));
  const std::vector<std::vector<Tensor>> spoilt{{batches[0]}, {ones({2, 3})}};
  CHECK_THROWS_AS(nn::update_bn(spoilt, net), ShapeError);
  CHECK_CLOSE(norm.running_mean, tensor({3.0}));
  CHECK((norm.momentum == 0.1 && !norm.is_training() && net[1].is_training()));
}

}  // namespace
}  // namespace retape
