// What C++ makes of tensors that have no name, and of those that indexing gave a name.

#include <vector>

#include "retape/io/state_dict.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

Tensor matrix() { return arange(6).view({3, 2}).clone(); }

TEST_CASE("indexing gives a plain Tensor") {
  const Tensor m = matrix();
  auto row = m[0], twice = m * 2;
  const auto either = [&](bool first) {
    if (first) return m(1);
    return m * 2;
  };
  const std::vector rows{m[0], m[tensor({1})]};
  static_assert(std::is_same_v<decltype(rows), const std::vector<Tensor>>);
  CHECK_SAME(either(true), tensor({2, 3}));
  row = twice;
  CHECK_SAME(m, matrix());
}

TEST_CASE("parentheses index several dims, to read and to write") {
  const Tensor m = matrix();
  CHECK(m(1, 0).item<int>() == 2);
  CHECK_SAME(m(Slice(), size_t{1}), tensor({1, 3, 5}));
  CHECK_SAME(m(ellipsis, newaxis), m[{ellipsis, newaxis}]);
  m(0, 1) = 10;
  m(tensor({1, 2}), 0) += 100;
  m(m == 5) = -1;
  m(std::vector<int64_t>{0}, 0) = m(1, 1);
  m(1)(tensor({1})) *= 2;
  CHECK_SAME(m, tensor({{3, 10}, {102, 6}, {104, -1}}));
  CHECK_ERROR(IndexError, "3 dims", m(0, 0, 0));
}

TEST_CASE("a named copy is written to by itself") {
  const Tensor m = matrix();
  const Tensor index = tensor({2, 0});
  auto rows = m[index];
  rows[0] = 9;
  rows(1, 1) += 1;
  rows *= 2;
  rows.contiguous() += 1;
  rows.contiguous()[1][0] = 7;
  CHECK_SAME(rows, tensor({{19, 19}, {7, 5}}));

  // As an argument, the copy has a name while the statement that made it goes on.
  const auto change = [](Tensor given) {
    given[0] = 9;
    given.contiguous() += 1;
    return given.sum();
  };
  CHECK(change(m[index]).item<int>() == 23);
  CHECK_SAME(m, matrix());
}

TEST_CASE("a named copy does not keep its source") {
  const Tensor m = matrix();
  const Tensor index = tensor({2, 0, 1});
  auto rows = m[index];
  CHECK(m.impl().use_count() == 1);
  CHECK(index.impl().use_count() == 1);
  CHECK(rows.impl().use_count() == 1);
}

TEST_CASE("a write that would change nothing throws") {
  const Tensor m = matrix();
  const Tensor index = tensor({2, 0});
  const auto picked = [&] { return m[index]; };
  CHECK_ERROR(IndexError, "would change nothing", m[index][0] = 1);
  CHECK_ERROR(IndexError, "would change nothing", m(index)(0)(1) += 1);
  CHECK_ERROR(IndexError, "would change nothing", picked() = 1);
  CHECK_ERROR(IndexError, "would change nothing", picked() += 1);
  CHECK_ERROR(ValueError, "would change nothing", (m + 1) = m);
  CHECK_ERROR(ValueError, "set_grad", m.grad() = m);
  CHECK_SAME(m, matrix());

  const auto row = [&](int i) { return m[i]; };
  row(1) = 0;
  CHECK_SAME(m[1], tensor({0, 0}));
}

TEST_CASE("the shape and strides of a temporary outlast it") {
  const Tensor m = zeros({2, 3, 4});
  std::vector<int64_t> seen;
  for (const int64_t size : m[0].shape()) seen.push_back(size);
  for (const int64_t size : (m + 1).size()) seen.push_back(size);
  for (const int64_t step : m.mT().stride()) seen.push_back(step);
  for (const int64_t size : StateDict{{"w", zeros({7})}}["w"].shape()) seen.push_back(size);
  CHECK(seen == std::vector<int64_t>{3, 4, 2, 3, 4, 12, 1, 4, 7});
}

TEST_CASE("an accessor keeps the elements alive") {
  const OnHost host;
  static int freed = 0;
  float cells[] = {1, 2, 3, 4};
  const auto borrowed = [&] {
    return from_blob(cells, {2, 2}, {.deleter = [](void*) { ++freed; }});
  };
  freed = 0;
  {
    auto whole = borrowed().accessor<float, 2>();
    const auto row = borrowed().accessor<float, 2>()[1];
    const auto copy = whole;
    whole = zeros({1, 1}).accessor<float, 2>();
    CHECK(freed == 0);
    CHECK(copy[0][1] + row[0] + whole[0][0] == 5);
  }
  CHECK(freed == 2);
}

TEST_CASE("an unsigned index that has wrapped around does not count from the end") {
  const std::vector<int> none;
  CHECK_ERROR(IndexError, "out of range", arange(3)[none.size() - 1]);
}

}  // namespace
}  // namespace retape
