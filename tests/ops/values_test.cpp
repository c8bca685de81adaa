// Forward values that finite differences cannot vouch for.

#include <array>
#include <cmath>
#include <utility>

#include "support/check.h"

using rt::testing::inf;

TEST_CASE("tensor deduces shape and dtype, and copies or takes over its values") {
  const rt::testing::OnHost on_host;
  CHECK(rt::tensor(3).shape().empty());
  CHECK(rt::tensor({3}).shape() == rt::Shape(1));
  CHECK(rt::tensor({{1}, {2}}).shape() == rt::Shape{2, 1});
  CHECK(rt::tensor({true, false}).dtype() == rt::bool_);
  CHECK(rt::tensor({1, 2.5}).dtype() == rt::float32);

  std::array<int16_t, 2> copied = {1, 2};
  const auto copy = rt::tensor(copied);
  copied[0] = 9;
  CHECK_SAME(copy, rt::tensor({1, 2}, {.dtype = rt::int16}));

  std::vector<double> moved = {1, 2, 3, 4};
  const double* data = moved.data();
  CHECK_THROWS_AS(rt::tensor(std::move(moved), 3), rt::ShapeError);
  // NOLINTNEXTLINE(bugprone-use-after-move): a call that throws leaves the vector whole
  CHECK(rt::tensor(std::move(moved), {2, 2}).data_ptr() == data);
}

TEST_CASE("indexing reads and assigns") {
  const auto x = rt::arange(12).view({3, 4});
  CHECK_SAME(x[{rt::Slice(1), rt::Slice({}, {}, 2)}], rt::tensor({{4, 6}, {8, 10}}));
  CHECK_SAME(x[{rt::ellipsis, rt::newaxis, -1}], rt::tensor({{3}, {7}, {11}}));
  CHECK_SAME(x[{rt::tensor({0, 2}), rt::tensor({{1}, {3}})}], rt::tensor({{1, 9}, {3, 11}}));
  x[0] = x[2];
  x[x > 9] = -1;
  x[{1, rt::tensor({0, 1})}] += 100;
  x[2][0] *= 2;
  CHECK_SAME(x, rt::tensor({{8, 9, -1, -1}, {104, 105, 6, 7}, {16, 9, -1, -1}}));
}

TEST_CASE("sums agree with a plain loop over every choice of dims") {
  for (const rt::Shape& shape : {rt::Shape{3, 5, 7}, {70, 3, 700}, {2, 40000, 3}}) {
    const auto x = rt::randint(-50, 50, shape);
    const auto values = x.to_vector<int64_t>();
    for (int chosen = 1; chosen < 8; ++chosen) {
      rt::Dims dims;
      rt::Shape kept = shape;
      for (int d = 0; d < 3; ++d) {
        if ((chosen >> d & 1) == 0) continue;
        dims.push_back(d);
        kept[d] = 1;
      }
      std::vector<int64_t> sums(kept[0] * kept[1] * kept[2]);
      for (int64_t i = 0; i < x.numel(); ++i) {
        const int64_t a = i / (shape[1] * shape[2]) % kept[0];
        sums[(a * kept[1] + i / shape[2] % kept[1]) * kept[2] + i % kept[2]] += values[i];
      }
      for (const rt::DType dtype : {rt::int8, rt::int64, rt::float32, rt::float64}) {
        const auto actual = x.to(dtype).sum(dims, {.keepdim = true});
        CHECK_SAME(actual.to(rt::int64), rt::tensor(sums, kept));
      }
    }
  }
}

TEST_CASE("the thread count changes neither sums nor random numbers") {
  const int before = rt::get_num_threads();
  const auto with_threads = [](int count) {
    rt::set_num_threads(count);
    rt::manual_seed(3);
    const auto x = rt::randn({700, 301});
    return std::array{x, x.sum(), x.sum(0), x.sum(1)};
  };
  const auto one = with_threads(1);
  const auto three = with_threads(3);
  rt::set_num_threads(before);
  for (size_t i = 0; i < one.size(); ++i) CHECK_SAME(three[i], one[i]);
}

TEST_CASE("a transposing copy moves every element") {
  const auto x = rt::arange(3 * 70 * 45).view({3, 70, 45});
  const auto expected =
      rt::arange(3).view({3, 1, 1}) * 3150 + rt::arange(45).view({45, 1}) + rt::arange(70) * 45;
  CHECK_SAME(x.transpose(1, 2).contiguous(), expected);
  CHECK_SAME(rt::empty({3, 45, 70}).copy_(x.transpose(1, 2)), expected.to(rt::float32));
}

TEST_CASE("random numbers have their distributions") {
  rt::manual_seed(0);
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    const auto z = rt::randn(100001, {.dtype = dtype});
    CHECK(std::abs(z.mean().item<double>()) < 0.015);
    CHECK(std::abs((z * z).mean().item<double>() - 1) < 0.02);
    CHECK(std::abs((z * z * z * z).mean().item<double>() - 3) < 0.15);
    CHECK(std::abs((z.slice(0, 1) * z.slice(0, 0, -1)).mean().item<double>()) < 0.015);
    const auto u = rt::rand(100001, {.dtype = dtype});
    CHECK(std::abs((u < 0.25).sum().item<int>() - 25000) < 600);
  }
  CHECK((rt::rand(10000, {.dtype = rt::bfloat16}) >= 1).sum().item<int>() == 0);
  const auto shuffled = rt::randperm(100);
  CHECK_SAME(shuffled[shuffled.argsort()], rt::arange(100));
  CHECK((shuffled == rt::arange(100)).sum().item<int>() < 10);
  CHECK(std::abs((rt::randint(-2, 3, 10000) == 2).sum().item<int>() - 2000) < 180);
}

TEST_CASE("softmax and cross_entropy are stable, and ignored rows do not count") {
  const auto logits = rt::tensor({{1000.0, 1000.0, -inf}, {0.0, 50.0, 0.0}, {0.0, 0.0, 0.0}});
  CHECK_CLOSE(logits.softmax(1)[0], rt::tensor({0.5, 0.5, 0.0}));
  CHECK_CLOSE(logits.log_softmax(1)[1], rt::tensor({-50.0, 0.0, -50.0}));
  CHECK_CLOSE(rt::cross_entropy(logits, rt::tensor({1, -100, 2})), rt::tensor(std::log(6.0) / 2));
}
