#include "retape/core/threads.h"
#include "retape/ops/interceptor.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("index tensors keep their place if they are neighbours, and otherwise go first") {
  const Tensor x = arange(24).view({2, 3, 4});
  const Tensor pair = tensor({1, 0});
  CHECK_SAME(x[{Slice(), pair, pair}], tensor({{5, 0}, {17, 12}}));
  CHECK_SAME(x[{pair, Slice(), pair}], tensor({{13, 17, 21}, {0, 4, 8}}));
  CHECK(x[{Slice(), pair, newaxis, pair}].shape() == Shape{2, 2, 1});
  // Unlike in NumPy, an integer is applied first and so separates nothing.
  CHECK_SAME(x[{1, Slice(), pair}], tensor({{13, 12}, {17, 16}, {21, 20}}));
  CHECK_SAME(x[{tensor({false, true}), ellipsis, pair}], tensor({{13, 17, 21}, {12, 16, 20}}));
  CHECK_SAME(x[{ellipsis, 0, 1, ellipsis}], tensor({1, 13}));
  CHECK(x[tensor(true)].shape() == Shape{1, 2, 3, 4});
  CHECK(x[tensor(false)].shape() == Shape{0, 2, 3, 4});
  CHECK(x[tensor(1)].data_ptr() == x[1].data_ptr());
}

TEST_CASE("assignment goes through every mix of indices") {
  const Tensor x = zeros({2, 3, 2}, {.dtype = int64});
  x[{tensor({1, 0}), Slice(1), tensor({0, 1})}] = tensor({{{1, 2}, {3, 4}}});
  CHECK(values(x) == Values{0, 0, 0, 3, 0, 4, 0, 0, 1, 0, 2, 0});
  x[{Slice(), tensor({true, false, false})}] = 7.9;
  x[{1, tensor({false, true, true}), -1}] = tensor({5, 6});
  CHECK(values(x) == Values{7, 7, 0, 3, 0, 4, 7, 7, 1, 5, 2, 6});
  x[x > 5] %= 4;
  x[0] &= 6;
  x[{1, tensor({1})}] |= 8;
  x[{1, 2}] ^= 3;
  CHECK(values(x) == Values{2, 2, 0, 2, 0, 4, 3, 3, 9, 13, 1, 1});
}

TEST_CASE("indices and values may be the very tensor that is written") {
  const Tensor x = tensor({2, 0, 1});
  CHECK_SAME(x.index_put_({x}, x), tensor({0, 1, 2}));
  CHECK_SAME(x.scatter_add_(0, x.flip(0), x), tensor({2, 2, 2}));
  const Tensor flags = tensor({{true, true}, {false, false}});
  CHECK_SAME(flags.masked_fill_(flags.t(), false), tensor({{false, true}, {false, false}}));
}

TEST_CASE("an index that the write changes is read as it was") {
  const Tensor x = tensor({1, 2, 0});
  CHECK_SAME(x.scatter_(0, x, tensor({1000000, 2000000, 3000000})),
             tensor({3000000, 1000000, 2000000}));
}

TEST_CASE("large gathers and scatters agree with loops, on any number of threads") {
  const int before = get_num_threads();
  constexpr int64_t side = 331;
  const Tensor x = randint(-99, 99, {side, side}).to(float32);
  const Tensor full_index = randint(0, side, {side, side});
  for (const Tensor& index : {full_index, full_index.t(), full_index[0].expand({side, side}),
                              full_index[0].unsqueeze(1).expand({side, side})}) {
    for (const int64_t dim : {0, 1}) {
      const Tensor host_x = x.to(Device());
      const Tensor host_index = index.to(Device()).contiguous();
      const Tensor gathered = empty_like(host_x);
      const Tensor added = host_x.clone();
      for (int64_t i = 0; i < side * side; ++i) {
        const int64_t at = host_index.data_ptr<int64_t>()[i];
        const int64_t cell = dim == 0 ? at * side + i % side : i / side * side + at;
        gathered.data_ptr<float>()[i] = host_x.data_ptr<float>()[cell];
        added.data_ptr<float>()[cell] += host_x.data_ptr<float>()[i];
      }
      for (const int threads : {1, 3}) {
        set_num_threads(threads);
        CHECK_SAME(x.gather(dim, index), gathered.to(x.device()));
        CHECK_SAME(x.scatter_add(dim, index, x), added.to(x.device()));
      }
    }
  }
  set_num_threads(before);
}

TEST_CASE("among many indices, the error names the first that is bad") {
  const OnHost on_host;
  const Tensor x = zeros({400, 400});
  for (const int64_t bad : {int64_t{400}, int64_t{-1}, INT64_MAX, INT64_MIN}) {
    const Tensor index = zeros({400, 400}, {.dtype = int64});
    index[{399, 399}] = 777;
    index[{3, 5}] = bad;
    for (const int64_t dim : {0, 1}) {
      const std::string message =
          fmt::format("scatter: index {} is out of range for dim {} of size 400", bad, dim);
      CHECK_THROWS_WITH_AS(x.scatter_(dim, index, 1), message.c_str(), IndexError);
    }
  }
  CHECK_SAME(x, zeros_like(x));
}

TEST_CASE("assigning a number by a mask does not list the mask's positions") {
  struct Names : Interceptor {
    TensorList forward(const OpCall& call) override {
      seen += fmt::format("{} ", call.op.name);
      return call.run(call.inputs);
    }
    std::string seen;
  } names;
  const Tensor x = ones({2, 2}, {.dtype = float16});
  const Tensor mask = tensor({false, true});
  {
    const InterceptorScope scope(names);
    x.index_put_({mask}, -1e9);
  }
  CHECK(names.seen.find("nonzero") == std::string::npos);
  CHECK(names.seen.ends_with("masked_fill "));
  CHECK(values(x) == Values{1, 1, -inf, -inf});
}

TEST_CASE("gradients add up over repeated positions") {
  const Tensor weight = tensor({1, 10, 100, 1000});
  const Tensor a = leaf({0, 0, 0});
  (a[tensor({2, 0, -1, 2})] * weight).sum().backward();
  CHECK(values(a.grad()) == Values{10, 0, 1101});
  const Tensor b = leaf({0, 0, 0});
  (b.gather(0, tensor({1, 1, 0, 1})) * weight).sum().backward();
  CHECK(values(b.grad()) == Values{100, 1011, 0});
}

TEST_CASE("16-bit floats add up in float") {
  const Tensor x = ones({3, 2}, {.dtype = bfloat16}).t();
  x.index_add_(0, ones(1023, {.dtype = int64}), x.new_ones({1023, 3}));
  CHECK(values(x) == Values{1, 1, 1, 1024, 1024, 1024});
}

TEST_CASE("ops along a dim") {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
  const Tensor twice = tensor({{2, 2}});
  const Tensor source = tensor({{10, 20, 30}, {40, 50, 60}});
  CHECK_SAME(x.scatter(0, tensor({{1, 0}}), source), tensor({{1, 20, 3}, {10, 5, 6}}));
  CHECK_SAME(x.scatter(1, twice, 2, {ScatterReduce::multiply})[0], tensor({1, 2, 12}));
  CHECK_SAME(x.scatter_add(1, twice, source)[0], tensor({1, 2, 33}));
  CHECK_SAME(x.scatter(1, empty(0), 9), x);
  CHECK_SAME(x.index_add(0, tensor({1, 1}), source, {.alpha = -1})[1], tensor({-46, -65, -84}));
  CHECK_SAME(tensor(1).index_add(0, tensor({0}), tensor(2)), tensor(3));
  CHECK_SAME(x.take_along_dim(tensor({{-1, 0}}), 1), tensor({{3, 1}, {6, 4}}));
  CHECK_SAME(x.t().take_along_dim(tensor({{1}, {2}})), tensor({4, 2}));
}

TEST_CASE("ops by a mask") {
  const Tensor x = tensor({1.0, nan});
  const Tensor mask = tensor({{false, true}, {true, true}});
  CHECK_SAME(x.masked_fill(mask, -inf), tensor({{1.0, -inf}, {-inf, -inf}}));
  CHECK_SAME(x.masked_select(mask), tensor({nan, 1.0, nan}));
  CHECK_SAME(tensor({INT64_MAX}).masked_fill(mask[0], INT64_MAX - 1),
             tensor({INT64_MAX, INT64_MAX - 1}));
  CHECK_SAME(stack(where(mask)), tensor({{0, 1, 1}, {1, 0, 1}}));
  CHECK(where(mask)[1].is_contiguous());
  CHECK_SAME(stack(where(tensor(2))), tensor({{0}}));
}

TEST_CASE("a bad index names the dim of the tensor as it was written") {
  const Tensor x = ones({2, 3, 4});
  CHECK_ERROR(IndexError, "index: index 4 is out of range for dim 2 of size 4", x[{0, 0, 4}]);
  CHECK_ERROR(IndexError, "index 3 is out of range for dim 1 of size 3",
              x[{newaxis, newaxis, 0, 3}]);
  CHECK_ERROR(IndexError, "index -5 is out of range for dim 2 of size 4",
              x[{0, ellipsis, tensor({0, -5})}]);
  CHECK_ERROR(IndexError, "a mask of shape (4,) does not match shape (2, 3, 4) from dim 1",
              x[{0, ones(4) > 0}]);
  CHECK_ERROR(IndexError, "shapes (2,) and (3,) do not broadcast", x[{arange(2), arange(3)}]);
  CHECK_ERROR(IndexError, "must be int64, int32 or bool", x[ones(1)]);
}

TEST_CASE("a bad write by index names its op and writes nothing") {
  const Tensor x = ones({2, 3});
  const Tensor index = tensor({{0, 3}});
  CHECK_ERROR(ShapeError,
              "index_put_: values of shape (2,) do not broadcast to the selected shape (3,)",
              x.index_put_({0}, zeros(2)));
  CHECK_ERROR(ValueError, "index_put_: the number 1e+40 does not fit", x.index_put_({x > 0}, 1e40));
  CHECK_ERROR(IndexError, "scatter: index 3 is out of range for dim 1", x.scatter_(1, index, 0));
  CHECK_ERROR(IndexError, "scatter: index -3", x.scatter_(1, -index, 0));
  CHECK_ERROR(ShapeError, "the source's shape (1, 1)", x.scatter_add_(1, index, ones({1, 1})));
  CHECK_ERROR(DTypeError, "scatter_add: the tensor is float32", x.scatter_add_(1, index, index));
  CHECK_ERROR(ShapeError, "index_add: 2 slices along dim 0", x.index_add_(0, arange(2), ones(2)));
  CHECK_ERROR(DTypeError, "masked_fill_: the mask must be bool", x.masked_fill_(x, 0));
  CHECK_ERROR(ShapeError, "masked_fill_: a mask of shape (2, 3)", x[0].masked_fill_(x > 0, 0));
  CHECK_ERROR(ShapeError, "masked_fill_: expected a number", x.masked_fill_(x > 0, ones(1)));
  CHECK_SAME(x, ones({2, 3}));
  CHECK_ERROR(IndexError, "take_along_dim: index 3", x.take_along_dim(index, 1));
  CHECK_ERROR(AutogradError, "scatter_: a leaf", leaf({1, 2}).scatter_(0, tensor({0}), 1));
  CHECK_ERROR(AutogradError, "multiplying has no derivative",
              leaf({1}).scatter(0, tensor({0}), 2, {ScatterReduce::multiply}).sum().backward());
}

TEST_CASE("index_select takes rows of every length in bytes") {
  const Tensor index = randint(0, 9, 40);
  for (const DType dtype : {uint8, bfloat16, float32, complex128}) {
    for (const int64_t width : {2, 3, 4, 7, 15, 16, 17, 32, 33, 128, 129}) {
      const Tensor x = randint(0, 200, {2, 9, width + 1}).to(dtype).slice(2, 1);
      CHECK_SAME(x.index_select(1, index),
                 x.gather(1, index.view({1, -1, 1}).repeat({2, 1, width})));
    }
  }
}

TEST_CASE("one bad index is found at any place among many") {
  for (const int64_t place : {0, 63, 1023, 1024, 2500}) {
    for (const int64_t bad : {int64_t{-1}, int64_t{7}, INT64_MIN, INT64_MAX}) {
      const Tensor index = randint(0, 7, 2501);
      index.select(0, place).fill_(bad);
      CHECK_ERROR(IndexError, "out of range", ones(7).gather(0, index));
    }
  }
}

}  // namespace
}  // namespace retape
