// A tour of the public interface. Programs are written against this, so it must keep compiling.

#include <retape/retape.h>
namespace rt = retape;

struct Net : rt::nn::Model<Net> {
  rt::nn::Conv2d conv{1, 32, 3, {.padding = 1}};
  rt::nn::Linear head{32 * 14 * 14, 10};
  void members(rt::nn::Visitor& v) override {
    v("conv", conv);
    v("head", head);
  }
  rt::Tensor forward(const rt::Tensor& x) {
    return head(rt::max_pool2d(rt::relu(conv(x)), 2).flatten(1));
  }
};

int main() {
  rt::manual_seed(0);
  rt::set_num_threads(2);
  auto w = rt::tensor({{1.0, 2.0}, {3.0, 4.0}}, {.requires_grad = true});
  (rt::matmul(w, w.t()) + 1).tanh().sum().backward();
  fmt::print("{} {}\n", w.grad(), w(0, 1).item<float>());
  fmt::print("{} {} {}\n", w(rt::Slice(), 1), w(rt::ellipsis, rt::Slice(0, 2)), w[w > 2]);

  rt::Device device = rt::cuda::is_available() ? "cuda" : "cpu";
  Net net;
  net.to(device);
  rt::optim::Adam adam(net.parameters(), {.lr = 1e-3});
  auto x = rt::randn({64, 1, 28, 28}, {.device = device});
  auto y = rt::randint(0, 10, {64}, {.device = device});
  const auto loss = [&] { return rt::cross_entropy(net(x), y); };
  const auto loss_before = loss().item<float>();
  for (int step = 0; step < 10; ++step) {
    adam.zero_grad();
    loss().backward();
    adam.step();
  }
  fmt::print("the loss {}\n", loss().item<float>() < loss_before / 2 ? "halved" : "did not halve");

  auto a = rt::randn({3}, {.dtype = rt::float64, .requires_grad = true});
  rt::GradcheckReport report = rt::gradcheck([](const rt::Tensor& t) { return t.sin(); }, a);
  fmt::print("{}\n", report);

  // These open OpenBLAS and libzip.
  const auto ones = rt::ones({200, 200}, {.dtype = rt::complex128});
  rt::save({{"product", rt::matmul(ones, ones).abs()}}, "product.pt");
  const rt::Tensor product = rt::load("product.pt")["product"];
  fmt::print("the product holds {}\n", product.mean().item<double>());
}
