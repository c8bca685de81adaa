// What the tape keeps in compact forms, and its walk over large graphs.

#include <random>
#include <vector>

#include "retape/autograd/tensor_type.h"
#include "retape/custom_op.h"
#include "support/check.h"

namespace retape::testing {
namespace {

TEST_CASE("a type gives its shape back, on either side of what packs into a word") {
  std::vector<Shape> shapes;
  for (int64_t rank = 0; rank <= 6; ++rank) {
    shapes.push_back(Shape::filled(rank, 1));
    for (int64_t dim = 0; dim < rank; ++dim) {
      for (const int bits : {0, 5, 7, 9, 14, 29, 32, 40}) {
        for (const int64_t size : {(int64_t{1} << bits) - 1, int64_t{1} << bits}) {
          shapes.push_back(Shape::filled(rank, 1));
          shapes.back()[dim] = size;
        }
      }
    }
  }
  shapes.insert(shapes.end(), {Shape::filled(5, 31), Shape::filled(4, 127), {511, 2, 510}});
  const Tensor one = ones({});
  std::vector<Tensor> tensors;
  for (const Shape& shape : shapes) tensors.push_back(one.expand(shape));

  int mistakes = 0;
  for (const Tensor& tensor : tensors) {
    const detail::TensorType type(tensor);
    mistakes += type.shape() != tensor.shape();
    for (const Tensor& other : tensors) {
      mistakes += type.describes(other) != (other.shape() == tensor.shape());
    }
  }
  CHECK(mistakes == 0);
  CHECK_FALSE(detail::TensorType(one).describes(one.to(float64)));
}

struct ShowSaved {
  static constexpr const char* name = "show_saved";
  Tensor* seen;

  static Tensor forward(const Tensor& x, const Tensor& /*other*/) { return x.clone(); }
  static void save(Saver& saver) { saver.input(1); }
  TensorList backward(const Context& c) const {
    *seen = c.input(1);
    return {c.grad(), Tensor()};
  }
};

TEST_CASE("a saved tensor comes back in its own layout, and not after a write") {
  const Tensor x = ones({}, {.requires_grad = true});
  const Tensor block = arange(1200.0).view({2, 600});
  for (const Tensor& saved :
       {ones({}), block, block.t(), block[0], block[1], block.view({2, 600, 1}), zeros({0, 3}),
        block[0].as_strided({1, 4}, {9, 1}), block.view({2, 3, 4, 5, 5, 2}), block.to(int16),
        ones({1}).expand({4}), ones({2, 3, 1, 1}).contiguous(MemoryFormat::channels_last)}) {
    CAPTURE(saved.shape());
    Tensor seen;
    const Tensor y = call(ShowSaved{&seen}, x, saved);
    y.backward({.retain_graph = true});
    CHECK_SAME(seen, saved);
    CHECK(seen.data_ptr() == saved.data_ptr());
    CHECK(seen.stride() == saved.stride());
    CHECK(seen.is_contiguous() == saved.is_contiguous());
    saved.bump_version();
    CHECK_ERROR(AutogradError, ("shape " + brief(saved.shape())).c_str(), y.backward());
  }
}

TEST_CASE("a large random graph gives the derivative that is carried along by hand") {
  struct Value {
    Tensor tensor;
    double slope;
  };
  std::mt19937 random;
  const Tensor x = full({}, 0.3, {.dtype = float64, .requires_grad = true});
  // Some nodes stay in the walk's index because a handle holds them, and the rest leave it.
  for (const size_t width : {2, 7, 300}) {
    CAPTURE(width);
    const Tensor start = x * 2;
    std::vector<Value> live(width, {start, 1});
    std::vector<Tensor> handles;
    for (int step = 0; step < 1500; ++step) {
      const Value a = live[random() % width];
      const Value b = live[random() % width];
      const Tensor mixed = (a.tensor + b.tensor) * 0.5 + start * 0.01;
      const double slope = (a.slope + b.slope) * 0.5 + 0.01;
      live[random() % width] = {mixed.sin(), std::cos(mixed.item<double>()) * slope};
      if (random() % 8 == 0) handles.push_back(a.tensor);
    }
    Tensor total = zeros_like(x);
    double expected = 0;
    for (const Value& value : std::exchange(live, {})) {
      total = total + value.tensor;
      expected += value.slope;
    }
    const Tensor by_start = autograd::grad({total}, {start}, {.retain_graph = true})[0];
    CHECK_CLOSE(by_start, full_like(x, expected), {1e-11, 0});
    x.set_grad({});
    total.backward();
    CHECK_CLOSE(x.grad(), full_like(x, 2 * expected), {1e-11, 0});
  }
}

struct ScaleBoth {
  static constexpr const char* name = "scale_both";

  static TensorList forward(ForwardContext& c, const Tensor& a, const Tensor& b) {
    c.mark_dirty(a);
    c.mark_dirty(b);
    return {a.mul_(2), b.mul_(3)};
  }
  static TensorList backward(const Context& c) { return {c.grad(0) * 2, c.grad(1) * 3}; }
};

TEST_CASE("an op may write to parts of two tensors, but not to two parts of one") {
  const Tensor x = ones({4}, {.requires_grad = true});
  const Tensor y = x * 1;
  const Tensor z = x * 1;
  CHECK_ERROR(AutogradError, "parts of one tensor",
              call(ScaleBoth(), y.narrow(0, 0, 2), y.narrow(0, 2, 2)));
  CHECK_ERROR(AutogradError, "parts of one tensor", call(ScaleBoth(), y, y.narrow(0, 2, 2)));
  call(ScaleBoth(), y.narrow(0, 0, 2), z.narrow(0, 2, 2));
  (y + z).sum().backward();
  CHECK_SAME(x.grad(), tensor({3.0, 3.0, 4.0, 4.0}));
}

}  // namespace
}  // namespace retape::testing
