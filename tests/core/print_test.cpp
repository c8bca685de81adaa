
#include <cmath>
#include <complex>
#include <iomanip>
#include <sstream>

#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

// The expected texts are PyTorch's, with "retape" for "torch".

TEST_CASE("floats print in the notation that suits all of them") {
  CHECK(to_string(tensor({{1.0, 2.0}, {3.0, 40.0}})) ==
        "tensor([[ 1.,  2.],\n        [ 3., 40.]])");
  CHECK(to_string(tensor({0.5, -1.25})) == "tensor([ 0.5000, -1.2500])");
  CHECK(to_string(tensor({1e-5, 1.0})) == "tensor([1.0000e-05, 1.0000e+00])");
  CHECK(to_string(tensor({1e9, 1.0})) == "tensor([1.0000e+09, 1.0000e+00])");
  CHECK(to_string(tensor({1000.0, 1.0})) == "tensor([1000.,    1.])");
  CHECK(to_string(tensor({1001.0, 1.0})) == "tensor([1.0010e+03, 1.0000e+00])");
  CHECK(to_string(tensor({0.0, -0.0})) == "tensor([0., -0.])");
  CHECK(to_string(tensor({NAN, INFINITY, -INFINITY, 1.0})) == "tensor([nan, inf, -inf, 1.])");
  CHECK(to_string(tensor(3.0)) == "tensor(3.)");
}

TEST_CASE("integers, bools and complex numbers print aligned") {
  using z = std::complex<double>;
  CHECK(to_string(tensor({1, -20, 300})) == "tensor([  1, -20, 300])");
  CHECK(to_string(tensor({true, false})) == "tensor([ True, False])");
  CHECK(to_string(tensor({z(1, 2), z(-0.5, -1)})) == "tensor([ 1.0000+2.j, -0.5000-1.j])");
  CHECK(to_string(tensor({z(1e-5, 0), z(2, 1e9)})) ==
        "tensor([1.0000e-05+0.0000e+00j, 2.0000e+00+1.0000e+09j])");
}

TEST_CASE("what the elements do not tell is printed after them") {
  const Tensor leaf = tensor({1.0, 2.0}, {.requires_grad = true});
  CHECK(to_string(leaf) == "tensor([1., 2.], requires_grad=True)");
  CHECK(to_string(leaf * 2) == "tensor([2., 4.], grad_fn=<MulBackward0>)");
  CHECK(to_string(tensor({1, 2}, {.dtype = uint8})) == "tensor([1, 2], dtype=retape.uint8)");
  CHECK(to_string(tensor({0.1, 0.2}, {.dtype = float16})) ==
        "tensor([0.1000, 0.2000], dtype=retape.float16)");
  CHECK(to_string(zeros({0})) == "tensor([])");
  CHECK(to_string(zeros({2, 0})) == "tensor([], size=(2, 0))");
  CHECK(to_string(zeros({0}, {.dtype = int64})) == "tensor([], dtype=retape.int64)");
  CHECK(to_string(Tensor()) == "tensor(undefined)");
}

TEST_CASE("rows wrap, and higher dims are set apart") {
  CHECK(to_string(arange(8).view({2, 2, 2})) == R"(tensor([[[0, 1],
         [2, 3]],

        [[4, 5],
         [6, 7]]]))");
  CHECK(to_string(arange(6).view({2, 3}).t()) == R"(tensor([[0, 3],
        [1, 4],
        [2, 5]]))");
  CHECK(to_string(arange(30.0)) ==
        R"(tensor([ 0.,  1.,  2.,  3.,  4.,  5.,  6.,  7.,  8.,  9., 10., 11., 12., 13.,
        14., 15., 16., 17., 18., 19., 20., 21., 22., 23., 24., 25., 26., 27.,
        28., 29.]))");
  CHECK(to_string(arange(13, {.dtype = float64}) * 100) ==
        R"(tensor([   0.,  100.,  200.,  300.,  400.,  500.,  600.,  700.,  800.,  900.,
        1000., 1100., 1200.], dtype=retape.float64))");
}

TEST_CASE("large tensors are abridged") {
  CHECK(to_string(arange(2000)) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
  CHECK(to_string(arange(1600).view({40, 40})) ==
        R"(tensor([[   0,    1,    2,  ...,   37,   38,   39],
        [  40,   41,   42,  ...,   77,   78,   79],
        [  80,   81,   82,  ...,  117,  118,  119],
        ...,
        [1480, 1481, 1482,  ..., 1517, 1518, 1519],
        [1520, 1521, 1522,  ..., 1557, 1558, 1559],
        [1560, 1561, 1562,  ..., 1597, 1598, 1599]]))");
}

TEST_CASE("fmt and streams print alike") {
  const Tensor x = tensor({{1, 2}});
  std::ostringstream stream;
  stream << x[0] << ' ' << x.shape() << ' ' << x.dtype();
  CHECK(stream.str() == "tensor([1, 2]) retape.Size([1, 2]) retape.int64");
  CHECK(fmt::format("{} {} {}", x[0], x.shape(), x.dtype()) == stream.str());
}

TEST_CASE("a format spec applies to each number") {
  const Tensor x = tensor({1.0 / 3, -20.0}, {.dtype = float64});
  CHECK(fmt::format("{:.8f}", x) == "tensor([  0.33333333, -20.00000000], dtype=retape.float64)");
  CHECK(fmt::format("{:.1e}", x.to(float32)) == "tensor([ 3.3e-01, -2.0e+01])");
  CHECK(fmt::format("{:.10f} {:6.2f}", x[0], x[1].item()) == "0.3333333333 -20.00");
  CHECK(fmt::format("{:03} {:.1f}", tensor({1, 20}), tensor(2)) == "tensor([001, 020]) 2.0");
  CHECK(fmt::format("{:.1f}", tensor({std::complex(1.0, -2.0)})) == "tensor([(1.0-2.0j)])");
  CHECK_ERROR(ValueError, "does not suit", fmt::format("{:d}", x));
}

TEST_CASE("a stream's precision and notation apply to floats") {
  const Tensor x = tensor({1.0 / 3, 20.0}, {.dtype = float64});
  std::ostringstream out;
  out << x << std::setprecision(10) << x << std::fixed << std::setprecision(1) << x.to(float32)
      << tensor({1}) << x[0].item();
  CHECK(out.str() ==
        "tensor([ 0.3333, 20.0000], dtype=retape.float64)"
        "tensor([0.3333333333,           20], dtype=retape.float64)"
        "tensor([ 0.3, 20.0])tensor([1])0.3");
}

TEST_CASE("set_printoptions changes what it is given") {
  set_printoptions({.precision = 2});
  set_printoptions({.threshold = 4, .edgeitems = 1});
  CHECK(to_string(arange(5) / 3) == "tensor([0.00,  ..., 1.33])");
  set_printoptions({.linewidth = 30, .sci_mode = true});
  CHECK(to_string(tensor({1.0, 2.0, 3.0})) == "tensor([1.00e+00, 2.00e+00,\n        3.00e+00])");
  CHECK_ERROR(ValueError, "precision", set_printoptions({.precision = -1, .profile = "full"}));
  CHECK(to_string(tensor(1.0)) == "tensor(1.00e+00)");
  set_printoptions({.profile = "full"});
  CHECK(to_string(arange(2000)).find("...") == std::string::npos);
  set_printoptions({.profile = "default"});
  CHECK(to_string(tensor(0.5)) == "tensor(0.5000)");
}

}  // namespace
}  // namespace retape
