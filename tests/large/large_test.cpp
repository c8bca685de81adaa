// Kernels on tensors of more than 2^31 elements. An operand is zero but for a few rows, and an op
// must give for those what it gives for them alone.

#include <sys/mman.h>
#include <sys/resource.h>

#include "support/check.h"

namespace retape::testing {
namespace {

using Op = FunctionRef<Tensor(const Tensor&)>;

constexpr int64_t two_to_31 = int64_t{1} << 31;
constexpr int64_t columns = 1 << 16;
constexpr int64_t rows = two_to_31 / columns + 8;
constexpr int64_t numel = rows * columns;
constexpr Tolerance close = {1e-4, 1e-4};

/// An operand of zeros, whose pages take no memory until they are written. While it lasts, the
/// process can allocate 10 GiB, so an op that makes needless copies throws.
class Sparse {
 public:
  explicit Sparse(DType dtype = float32)
      : bytes_(numel * element_size(dtype)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    REQUIRE(data_ != MAP_FAILED);
    madvise(data_, bytes_, MADV_HUGEPAGE);
    getrlimit(RLIMIT_DATA, &previous_);
    const rlimit limit{std::min(bytes_ + (size_t{10} << 30), previous_.rlim_cur),
                       previous_.rlim_max};
    setrlimit(RLIMIT_DATA, &limit);
    all = from_blob(data_, {rows, columns}, dtype);
    all.index_put_({marked}, few.to(dtype));
    few = all[marked];
  }
  Sparse(const Sparse&) = delete;
  Sparse& operator=(const Sparse&) = delete;
  ~Sparse() {
    setrlimit(RLIMIT_DATA, &previous_);
    munmap(data_, bytes_);
  }

  void check_rows(Op op) const {
    const Tensor actual = op(all)[marked];
    CHECK_CLOSE(actual, op(few), close);
  }

  /// For an op to whose result rows of zeros add nothing.
  void check_whole(Op op) const { CHECK_CLOSE(op(all), op(few), close); }

  /// The op's result is let go before the gradient is made, and the operand serves as its weights.
  void check_gradient(Op op) const {
    const auto loss_of = [&](const Tensor& x, const Tensor& weights) {
      const Tensor y = op(x);
      Tensor grad = weights.slice(1, 0, y.numel() / y.size(0)).view(y.shape());
      y.register_hook([grad](const Tensor& /*ones*/) { return grad; });
      return y.sum();
    };
    const auto gradient = [&](const Tensor& values) {
      const Tensor x = values.detach().requires_grad_();
      return autograd::grad({loss_of(x, values)}, {x})[0];
    };
    check_rows(gradient);
  }

  /// The rows at both ends, and on both sides of element 2^31.
  Tensor marked = tensor({int64_t{0}, rows - 9, rows - 8, rows - 1});
  Tensor few = randint(1, 100, {4, columns}, {.dtype = float32}) / 16;
  Tensor all;

 private:
  size_t bytes_;
  void* data_;
  rlimit previous_{};
};

Tensor images(const Tensor& x) { return x.view({-1, 4, 128, 128}); }
Tensor channels_last(const Tensor& x) { return x.view({-1, 64, 64, 16}).movedim(3, 1); }

#define OF_X(...) [&](const Tensor& x) -> Tensor { return __VA_ARGS__; }
#define LARGE_CASE(name) TEST_CASE("beyond 2^31 elements: " name* doctest::skip())

LARGE_CASE("pointwise ops") {
  const Sparse floats;
  const Tensor row = randn(columns);
  floats.check_rows(OF_X(x.exp()));
  floats.check_rows(OF_X(x.mul(row).add_(x).clamp_(-1, 9)));
  floats.check_rows(OF_X(x > 3));
  floats.check_rows(OF_X(x.to(bfloat16).neg_()));
}

LARGE_CASE("copies") {
  const Sparse bytes(uint8);
  bytes.check_rows(OF_X(x.t().contiguous().t()));
  bytes.check_rows(OF_X(x.flatten().flip(0).view_as(x).flip(0)));
  bytes.check_rows(OF_X(cat({x, x.slice(1, 0, 5)}, 1)));
  bytes.check_rows(OF_X(pad(x, {1, 2}, {.value = 7})));
  bytes.check_rows(OF_X(x.masked_fill(x > 3, 9)));
}

LARGE_CASE("reductions") {
  const Sparse floats;
  floats.check_whole(OF_X(x.sum()));
  floats.check_whole(OF_X(x.sum(0)));
  floats.check_whole(OF_X(x.amax(0)));
  floats.check_whole(OF_X(x.norm()));
  floats.check_rows(OF_X(x.mean(1)));
  floats.check_rows(OF_X(x.argmax(1)));
  floats.check_rows(OF_X(x.cumsum(1)));
  floats.check_rows(OF_X(x.log_softmax(1)));

  floats.all[{-1, -3}] = 200;
  CHECK(floats.all.argmax().item<int64_t>() == numel - 3);
  CHECK(floats.all.max(0).indices[-3].item<int64_t>() == rows - 1);
}

LARGE_CASE("counts") {
  const Sparse bytes(uint8);
  bytes.check_whole(OF_X(x.sum()));
  bytes.check_whole(OF_X(x.count_nonzero()));
  bytes.check_rows(OF_X(x.any(1)));
  CHECK(ones(numel, {.dtype = bool_}).sum().item<int64_t>() == numel);
}

LARGE_CASE("indexing") {
  const Sparse bytes(uint8);
  bytes.check_rows(OF_X(x.index_select(1, arange(columns - 1, -1, -1))));

  const Tensor flat = bytes.all.view(-1);
  const Tensor places = tensor({int64_t{7}, two_to_31 - 1, two_to_31, numel - 1});
  const Tensor values = tensor({201, 202, 203, 204}, {.dtype = uint8});
  flat.scatter_(0, places, values);
  CHECK(flat.data_ptr<uint8_t>()[two_to_31] == 203);
  CHECK_SAME(flat.gather(0, places), values);
  CHECK_SAME(flat.masked_select(flat > 200), values);
  CHECK_SAME((flat > 200).nonzero().view(-1), places);
}

LARGE_CASE("searching and embedding") {
  const Sparse floats;
  CHECK_SAME(embedding(floats.marked, floats.all), floats.few);
  floats.check_rows(OF_X(x.topk(2).indices));
  floats.check_gradient(OF_X(embedding(arange(x.size(0)) * (columns / 4) + 5, x.view({-1, 4}))));

  const Tensor sorted = floats.all.index_put_({floats.marked}, 0).view(-1);
  sorted[-2] = 1;
  sorted[-1] = 2;
  CHECK(searchsorted(sorted, 1.5).item<int64_t>() == numel - 1);
}

LARGE_CASE("random numbers") {
  // A counter that wrapped would repeat the first numbers.
  const Tensor drawn = rand({rows, columns});
  CHECK_CLOSE(drawn[-1].mean(), tensor(0.5), {0, 0.01});
  CHECK((drawn[-8] == drawn[0]).sum().item<int64_t>() < 10);
}

LARGE_CASE("products") {
  const Sparse floats;
  const Tensor weight = rand({3, columns}) / columns;
  floats.check_rows(OF_X(linear(x, weight)));
  floats.check_gradient(OF_X(linear(x, weight)));
  floats.check_rows(OF_X(x.mv(weight[0])));
  floats.check_rows(OF_X(x.view({-1, 1, columns}).bmm(x.view({-1, columns, 1}))));
  floats.check_whole(OF_X(x.t().mm(x.slice(1, 0, 3))));

  // Small whole numbers add up exactly, in whatever order.
  const Tensor whole = floats.few.floor();
  const Tensor line = floats.all.index_put_({floats.marked}, whole).view(-1);
  CHECK_SAME(line.dot(line), whole.square().sum());
}

LARGE_CASE("convolution") {
  const Sparse floats;
  const Tensor weight = randn({2, 4, 3, 3});
  const auto convolved = OF_X(conv2d(images(x), weight, {}, {.stride = 4}));
  floats.check_rows(convolved);
  floats.check_gradient(convolved);
}

LARGE_CASE("pooling") {
  const Sparse floats;
  floats.check_gradient(OF_X(max_pool2d(images(x), 8)));
  floats.check_rows(OF_X(max_pool2d(images(x), 4)));
  floats.check_rows(OF_X(avg_pool2d(channels_last(x), 4)));
  floats.check_gradient(OF_X(avg_pool2d(images(x), 8)));
}

LARGE_CASE("norms") {
  const Sparse floats;
  floats.check_rows(OF_X(layer_norm(x, columns)));
  floats.check_gradient(OF_X(layer_norm(x, columns)));
  floats.check_rows(OF_X(group_norm(channels_last(x), 2)));

  const Tensor mean = zeros(4);
  batch_norm(images(floats.all), mean, ones(4), {}, {}, {.training = true, .momentum = 1});
  CHECK_CLOSE(mean * rows / 4, images(floats.few).mean({0, 2, 3}), close);
}

LARGE_CASE("attention") {
  const Sparse floats;
  const auto attended = [](const Tensor& x) {
    const Tensor keys = x.view({-1, 1, 1024, 64});
    return scaled_dot_product_attention(keys.slice(2, 0, 1), keys, keys);
  };
  floats.check_rows(attended);
}

}  // namespace
}  // namespace retape::testing
