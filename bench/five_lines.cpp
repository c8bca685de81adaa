// The program whose compiling and running are timed. It includes each library's umbrella header.

#include <cstdio>

#ifdef BENCH_LIBTORCH
#include <torch/torch.h>
namespace lib = torch;
#else
#include <retape/retape.h>
namespace lib = retape;
#endif

int main() {
  auto w = lib::ones({2, 2}).requires_grad_();
  auto x = lib::full({2, 2}, 0.25);
  auto loss = (lib::matmul(w, x) + 1).tanh().sum();
  loss.backward();
  std::printf("%.4f\n", w.grad().sum().item<double>());
}
