// Own kernels against the CPU's, at sizes that reach every launch geometry. The registry's samples
// cover each op at small sizes.

#include <algorithm>

#include "backends/cuda/on_both.h"
#include "retape/core/backend.h"
#include "retape/core/kernel_table.h"
#include "retape/ops/registry.h"
#include "retape/pointwise/all.h"
#include "support/bool_bytes.h"

namespace retape::testing {
namespace {

/// Small whole numbers, whose sums are exact in any order.
Tensor whole(const Shape& shape, DType dtype = float32) { return randint(-4, 5, shape).to(dtype); }

}  // namespace

TEST_CASE("every kernel table that the CPU fills has a CUDA entry") {
  kernels::backend(DeviceType::cpu);
  kernels::backend(DeviceType::cuda);
  REQUIRE(kernels::filled_tables().size() > 20);
  for (const kernels::TableBase* table : kernels::filled_tables()) {
    CHECK_MESSAGE(table->has(DeviceType::cuda), std::string(table->name()));
  }
}

TEST_CASE(
    "every pointwise function agrees in every category that it takes, at special values too") {
  const Tensor reals = tensor({0.0, -0.0, 0.3, -0.7, 1.0, -1.0, 2.5, -3.25, 30.0, inf, -inf, nan},
                              {.dtype = float64});
  const Tensor parts = tensor({0.3, -0.7, 1.0, -2.5, 0.0}, {.dtype = float64});
  const Tensor by_category[] = {tensor({0, 1, 2, -1, -3, 7, INT64_MIN, INT64_MAX}), reals,
                                complex(parts.unsqueeze(1), parts).flatten().slice(0, 0, -1)};
  const std::vector<RegisteredOp> ops = registered_ops();
  const auto check = [&](const char* name, int operands, int parameters, unsigned domain) {
    const OpInfo& op = *std::ranges::find(ops, name, &RegisteredOp::name)->info;
    for (const Tensor& values : by_category) {
      if ((domain & (1U << detail::category(values.dtype()))) == 0) continue;
      INFO(std::string(name), " in ", to_string(values.dtype()));
      // Each pair of values meets. Integer zeros are left in, since kernels must not trap on them.
      CHECK_ON_BOTH((values), [&] {
        TensorList inputs(a.unsqueeze(1), a, a.flip(0));
        inputs.resize(operands - parameters);
        while (inputs.size() < operands) inputs.push_back(*Operand(2));
        return detail::dispatch(op, &op, InputList().add_all(inputs))[0];
      }());
    }
  };
  [&]<class... F>(pointwise::List<F...>) {
    (check(F::name, F::operands, F::parameters, F::domain), ...);
  }(pointwise::All());
}

TEST_CASE("copies convert between all dtypes") {
  const Tensor values = arange(0, 70, 1.75, {.dtype = float64}).view({4, 10});
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      INFO(to_string(from), " to ", to_string(to));
      CHECK_ON_BOTH((values.to(from)), a.slice(1, 1).to(to));
    }
    CHECK_ON_BOTH((values.to(from)), a.to(float32).to(from) * a);
    CHECK_ON_BOTH((values.to(from)), a.flip({0, 1}));
    CHECK_ON_BOTH((values.to(from)), a.fill_(1));
  }
}

TEST_CASE("maps take any length, alignment and broadcast") {
  const Tensor x = randn(140003);
  for (const int64_t start : {0, 1, 4})
    CHECK_ON_BOTH((x), a.slice(0, start) * 2 + a.slice(0, start));
  CHECK_ON_BOTH((randn({30, 1, 70}), randn({20, 1}, {.dtype = float64})), a * b);
  CHECK_ON_BOTH((x), a * a[0] + tensor(3.0));
  CHECK_ON_BOTH((whole(9, int64)), a + (int64_t{1} << 60) + 1);
  CHECK_ON_BOTH((randn({3, 70, 45})), a.transpose(1, 2).contiguous());
  CHECK_ON_BOTH((randn({2, 33, 5, 40})), a.contiguous(MemoryFormat::channels_last));
  CHECK_ON_BOTH((x), arange(-3, 5000, 7, {.device = a.device()}));
}

TEST_CASE("reductions agree along and across rows, in one pass and in several") {
  for (const Shape& shape :
       {Shape{3, 5, 7}, {70, 3, 300}, {2, 40000, 3}, {1, 1, 100001}, {300, 900, 1}}) {
    const Tensor x = whole(shape);
    for (const Dims& dims : {Dims(0), Dims(1), Dims(2), Dims{0, 2}, Dims{}}) {
      INFO(brief(shape), " over ", brief(dims));
      CHECK_ON_BOTH((x), a.sum(dims));
    }
    CHECK_ON_BOTH((x), a.argmax(1));
    CHECK_ON_BOTH((randn(shape)), a.argmin());
  }
  for (const DType dtype : all_dtypes) CHECK_ON_BOTH((whole({40, 50}, dtype)), a.sum(0));
  const Tensor with_nan = randn(30000);
  with_nan[tensor({20001, 29999})] = nan;
  CHECK_ON_BOTH((with_nan), stack({a.argmax(), a.argmin()}));
  CHECK_ON_BOTH((with_nan), a.amax());
}

TEST_CASE("scans agree in both directions, in one piece and in several") {
  for (const Shape& shape : {Shape{3, 5, 7}, {2, 30011, 1}, {1, 3001, 40}, {700, 9, 1}}) {
    INFO(brief(shape));
    CHECK_ON_BOTH((whole(shape, int64)), a.cumsum(1));
    const Tensor near_one = 1 + 1e-3 * randn(shape, {.dtype = float64});
    CHECK_ON_BOTH((near_one), a.cumprod(1));
    CHECK_ON_BOTH((near_one), autograd::grad({a.requires_grad_().cumprod(1).sum()}, {a})[0]);
  }
}

TEST_CASE("sorting is stable, and puts NaN on top") {
  for (const Shape& shape : {Shape{5, 31}, {3, 33}, {2, 1000}, {1, 4097}}) {
    const Tensor x = whole(shape);
    x[x == 4] = nan;
    for (const bool descending : {false, true})
      CHECK_ON_BOTH((x), a.argsort(1, {descending, true}));
    CHECK_ON_BOTH((randn(shape)), a.topk(7).indices);
    CHECK_ON_BOTH((x), searchsorted(a.sort().values, a, {.right = true}));
  }
}

TEST_CASE("indexing agrees, also where positions repeat") {
  const Tensor index = randint(0, 50, 3000);
  for (const bool deterministic : {false, true}) {
    cuda::set_deterministic(deterministic);
    for (const DType dtype : {int8, int64, float16, float32, complex64}) {
      CHECK_ON_BOTH((whole({50, 3}, dtype), index), a[b]);
      CHECK_ON_BOTH((whole({50, 3}, dtype), index, whole({3000, 3}, dtype)), a.index_add_(0, b, c));
    }
    const Tensor image = randn({2, 3, 9, 40});
    CHECK_ON_BOTH((image),
                  autograd::grad({max_pool2d(a.requires_grad_(), 3, {.stride = 1}).sum()}, {a})[0]);
  }
  CHECK_ON_BOTH((zeros(50), index, randn(3000)), a.index_put_({b}, c));
  cuda::set_deterministic(false);
  CHECK_ON_BOTH((whole({30, 4, 200})), a.nonzero());
}

TEST_CASE("max pooling takes channels_last, and an index may be expanded") {
  const Tensor image = randn({2, 3, 4, 6}).contiguous(MemoryFormat::channels_last);
  CHECK_ON_BOTH((image), max_pool2d(a, 2));
  CHECK_ON_BOTH((image), autograd::grad({max_pool2d(a.requires_grad_(), 2).sum()}, {a})[0]);
  CHECK_ON_BOTH((whole({5, 7}), randint(0, 5, {9, 1})), a.gather(0, b.expand({9, 7})));
}

TEST_CASE("a seed gives the CPU's random numbers") {
  for (const DType dtype : {float32, float64}) {
    const auto drawn = [&](Device device) {
      manual_seed(5);
      const RandomOptions options{.dtype = dtype, .device = device};
      return TensorList(rand(1001, options), randint(-7, 1000, 33, options), randperm(99, options),
                        randn(1001, options));
    };
    const TensorList on_cpu = drawn("cpu");
    const TensorList on_card = drawn("cuda");
    for (const int i : {0, 1, 2}) CHECK_SAME(on_card[i], on_cpu[i]);
    CHECK_CLOSE(on_card[3], on_cpu[3],
                dtype == float32 ? Tolerance{1e-5, 1e-5} : tolerance_of(dtype));
  }
}

TEST_CASE("any byte but zero is true on a card") {
  const Tensor clean = rand({20, 40}) < 0.5;
  const Tensor odd = with_odd_bytes(clean).cuda();
  check_true_bytes_are_alike(clean.cuda(), odd);
  check_true_bytes_are_alike(clean.cuda().T(), odd.T());
  CHECK_SAME(odd.to(int32).cpu(), clean.to(int32));
}

TEST_CASE("cross-entropy agrees for short and long rows") {
  for (const Shape& shape : {Shape{1, 1}, {333, 10}, {3, 5000}}) {
    const Tensor target = randint(0, shape[1], shape[0]);
    if (shape[0] > 1) target[1] = -100;
    CHECK_ON_BOTH((randn(shape), target), cross_entropy(a, b));
    CHECK_ON_BOTH((randn(shape), target),
                  autograd::grad({cross_entropy(a.requires_grad_(), b)}, {a})[0]);
    const auto smoothed = [](const Tensor& x, const Tensor& classes, const Tensor& weight) {
      const Tensor loss =
          cross_entropy(x.requires_grad_(), classes, {.weight = weight, .label_smoothing = 0.2});
      return cat({loss.view(1), autograd::grad({loss}, {x})[0].flatten()});
    };
    CHECK_ON_BOTH((randn(shape), target, 1 + rand(shape[1])), smoothed(a, b, c));
  }
}

}  // namespace retape::testing
