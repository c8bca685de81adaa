// Three ops of one's own: a struct with a raw kernel, one from two lambdas, and one with a fault.

#include <retape/custom_op.h>
#include <retape/testing.h>

#include <cmath>

#include "common/flags.h"

namespace rt = retape;

namespace {

/// x + sin(frequency * x)^2 / frequency, an activation for periodic data.
struct Snake {
  static constexpr const char* name = "snake";
  double frequency = 1;

  rt::Tensor forward(const rt::Tensor& x) const {
    RETAPE_CHECK(x.device().is_cpu(), DeviceError, "snake: it has no kernel for {}", x.device());
    const rt::Tensor dense = x.contiguous();
    rt::Tensor y = rt::empty_like(dense);
    rt::switch_dtype(x.dtype(), [&]<class T>() {
      if constexpr (std::is_floating_point_v<T>) {
        run(dense.data_ptr<T>(), y.data_ptr<T>(), x.numel());
      } else {
        RETAPE_CHECK(false, DTypeError, "snake: it is not defined for {}", x.dtype());
      }
    });
    return y;
  }

  static void save(rt::Saver& saver) { saver.input(0); }

  // Written in ops, so that it has derivatives itself.
  rt::TensorList backward(const rt::Context& c) const {
    return c.grad() * (1 + (2 * frequency * c.input(0)).sin());
  }

  template <class T>
  void run(const T* x, T* y, int64_t count) const {
    const auto a = static_cast<T>(frequency);
    rt::parallel_for(count, 4096, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        y[i] = x[i] + std::sin(a * x[i]) * std::sin(a * x[i]) / a;
    });
  }
};

/// x^3, whose backward is right only if `factor` is 3.
rt::CustomOp cube_with(double factor) {
  return rt::custom_op(
      "cube", [](const rt::Tensor& x) { return x * x * x; },
      [=](const rt::Context& c) { return factor * c.input(0).square() * c.grad(); });
}

void show() {
  rt::OpFamily("mine").add<Snake>();
  rt::manual_seed(0);
  const rt::Tensor x = rt::randn({2, 3}, {.requires_grad = true});
  const rt::Tensor w = rt::randn({3, 3}, {.requires_grad = true});

  const rt::OpcheckReport snake = rt::opcheck(Snake{.frequency = 2}, x);
  fmt::print("snake: {}\n\n", snake);

  const auto check_model = [&](const rt::CustomOp& cube) {
    const auto model = [&](const rt::Tensor& in, const rt::Tensor& weight) {
      return rt::call(Snake(), cube(in.mm(weight).tanh())).sum();
    };
    return rt::gradcheck(model, {x, w}, {.fast_mode = true});
  };
  const rt::GradcheckReport right = check_model(cube_with(3));
  const rt::GradcheckReport wrong = check_model(cube_with(2));
  fmt::print("a model with both: {}\n\nwith a fault in cube: {}\n", right, wrong);
  RETAPE_CHECK(snake && right && !wrong, Error, "the checks did not come out as they should");
}

}  // namespace

int main(int argc, char** argv) {
  return example::Flags("custom_op", "Defines ops, and checks their gradients.")
      .run(argc, argv, [] { show(); });
}
