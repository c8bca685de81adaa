#include <retape/compile.h>
#include <retape/retape.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "compiler/replayed.h"
#include "exact_operands.h"

// With the baseline instruction set only products of up to 65,536 multiplications are prepared, so
// the cases that read a listing stay below that.

namespace {

using rt::Tensor;
using rt::testing::check_replayed;
using rt::testing::Threads;

/// How many lines of a program's listing call `name`.
int calls_of(const rt::CompiledProgram& program, const std::string& name) {
  const std::string listing = to_string(program);
  const std::string call = "= " + name;
  int count = 0;
  for (size_t at = listing.find(call); at != std::string::npos; at = listing.find(call, at + 1)) {
    ++count;
  }
  return count;
}

/// Stored by rows or by columns, with gaps, and aligned only to an element.
Tensor random_matrix(int64_t rows, int64_t columns, rt::DType dtype, bool by_columns = false) {
  if (by_columns) return random_matrix(columns, rows, dtype).t();
  return rt::randn({rows, columns + 3}, {.dtype = dtype}).narrow(1, 1, columns);
}

Tensor unrolled_cell(const Tensor& start, const Tensor& weight, const Tensor& bias) {
  Tensor h = start;
  for (int turn = 0; turn < 3; ++turn) h = rt::linear(h, weight, bias).tanh();
  return h;
}

}  // namespace

TEST_CASE("a compiled product is prepared for each of the plugin's own loops") {
  const auto layer = [](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    return rt::linear(x, weight, bias);
  };
  const int64_t all_sizes[][3] = {{3, 5, 2}, {1, 67, 19}, {35, 1, 21}, {13, 70, 33}, {7, 9, 301}};
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    for (const auto& [rows, columns, depth] : all_sizes) {
      for (int form = 0; form < 4; ++form) {
        const Tensor bias = form == 0 ? Tensor() : rt::randn({columns}, {.dtype = dtype});
        const auto program = check_replayed(layer, random_matrix(rows, depth, dtype, form % 2 != 0),
                                            random_matrix(columns, depth, dtype, form >= 2), bias);
        CHECK_EQ(calls_of(program, "product("), 1);
      }
    }
  }
  const auto product = [](const Tensor& a, const Tensor& b) { return a.matmul(b); };
  const auto is_prepared = [&](const Tensor& a, const Tensor& b) {
    return calls_of(check_replayed(product, a, b), "product(") == 1;
  };
  CHECK(is_prepared(rt::randn({19, 3, 3}), rt::randn({19, 3, 3})));
  CHECK(is_prepared(rt::randn({3, 17, 20}), rt::randn({3, 21, 20}).mT()));
  CHECK(is_prepared(rt::randint(-9, 9, {20, 30}), rt::randint(-9, 9, {30, 5})));
  // These need a copy of an operand.
  CHECK_FALSE(is_prepared(rt::randn({20, 30, 2}).select(2, 0), rt::randn({30, 5})));
  CHECK_FALSE(is_prepared(rt::randn({20, 30}).to(rt::float16), rt::randn({30, 5}).to(rt::float16)));
}

TEST_CASE("a weight that several compiled products read is packed once") {
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    const auto program = check_replayed(unrolled_cell, random_matrix(9, 71, dtype),
                                        random_matrix(71, 71, dtype), rt::randn({71}).to(dtype));
    CHECK_EQ(calls_of(program, "pack("), 1);
    CHECK_EQ(calls_of(program, "packed_product("), 3);
  }
  // Threads share these by rows or by panels, and the depth takes two blocks.
  for (const int threads : {1, 2, 3}) {
    const Threads scope(threads);
    for (const bool by_columns : {false, true}) {
      check_replayed(unrolled_cell, rt::randn({31, 375}),
                     random_matrix(375, 375, rt::float32, by_columns) / 20, rt::randn({375}));
    }
    check_replayed(unrolled_cell, rt::randn({31, 300}), rt::randn({300, 300}) / 20, Tensor());
  }
}

TEST_CASE("a packed weight is not used after a write, or in another call") {
  const auto function = [](const Tensor& x, const Tensor& weight) {
    const Tensor before = rt::linear(rt::linear(x, weight), weight);
    weight.select(0, 3).mul_(0.5);
    return rt::linear(rt::linear(before, weight), weight);
  };
  const auto compiled = rt::compile(function, {.fullgraph = true});
  const Tensor x = rt::randn({5, 24});
  const Tensor weight = rt::randn({24, 24});
  float* const elements = weight.data_ptr<float>();
  for (int call = 0; call < 8; ++call) {
    elements[call] += 1;
    const Tensor expected = function(x, weight.clone());
    CHECK_SAME(compiled(x, weight), expected);
  }
  CHECK_GT(compiled.report().replayed_calls, 1);
  CHECK_EQ(calls_of(compiled.report().programs[0], "pack("), 2);
}

TEST_CASE("a compiled product takes on a sum only where the bits stay the same") {
  const auto sums = [](const auto& function, int64_t depth) {
    const auto program = check_replayed(function, rt::randn({13, depth}), rt::randn({depth, 13}),
                                        rt::randn({13, 13}));
    return calls_of(program, "product(add)");
  };
  using In = const Tensor&;
  const auto plain = [](In a, In b, In c) { return c + a.mm(b); };
  CHECK_EQ(sums(plain, 256), 1);
  CHECK_EQ(sums(plain, 257), 0);
  CHECK_EQ(sums([](In a, In b, In c) { return a.mm(b).add_(c); }, 9), 1);
  CHECK_EQ(sums([](In a, In b, In c) { return c.exp().add_(a.mm(b)); }, 9), 1);
  CHECK_EQ(sums([](In a, In b, In c) { return a.mm(b) + c.mm(c); }, 9), 1);
  CHECK_EQ(sums([](In a, In b, In c) { return a.mm(b) + c.t(); }, 9), 0);
  CHECK_EQ(sums([](In a, In b, In c) { return a.mm(b) + c.select(0, 0); }, 9), 0);
  CHECK_EQ(sums([](In a, In b, In c) { return a.mm(b) + c.to(rt::float64); }, 9), 0);
  CHECK_EQ(sums([](In a, In b, In c) { return rt::linear(a, b.t(), c.select(0, 0)) + c; }, 9), 0);
  const auto used_again = [](In a, In b, In c) {
    const Tensor product = a.mm(b);
    return (product + c) * product;
  };
  const auto doubled = [](In a, In b, In) {
    const Tensor product = a.mm(b);
    return product + product;
  };
  const auto into_an_operand = [](In, In, In c) {
    const Tensor h = c.exp();
    return h.add_(h.mm(c));
  };
  const auto past_a_write = [](In a, In b, In c) {
    const Tensor copy = a.clone();
    const Tensor product = copy.mm(b);
    copy.mul_(2);
    return std::vector{product + c, copy};
  };
  CHECK_EQ(sums(used_again, 9), 0);
  CHECK_EQ(sums(doubled, 9), 0);
  CHECK_EQ(sums(into_an_operand, 9), 0);
  CHECK_EQ(sums(past_a_write, 9), 0);
}

TEST_CASE("the gradient of a weight that is used many times grows inside its products") {
  const auto gradient = [](const Tensor& start, const Tensor& weight) {
    const Tensor leaf = weight.detach().requires_grad_();
    unrolled_cell(start, leaf, {}).square().sum().backward();
    return leaf.grad();
  };
  CHECK_EQ(calls_of(check_replayed(gradient, rt::randn({5, 37}), rt::randn({37, 37}) / 6),
                    "product(add)"),
           2);
  const Threads scope(3);
  check_replayed(gradient, rt::randn({40, 201}), rt::randn({201, 201}) / 14);
}

TEST_CASE("pointwise steps run on the tiles of a large compiled product") {
  using In = const Tensor&;
  const auto dropped = [](In x, In w, In bias, In other) {
    return (rt::linear(x, w, bias).tanh() * other + bias).relu();
  };
  const auto kept = [](In x, In w, In bias, In other) {
    const Tensor y = rt::linear(x, w, bias);
    return std::vector{y, rt::gelu(y), (y > other).to(rt::bfloat16)};
  };
  const auto in_place = [](In x, In w, In, In other) {
    return rt::linear(x, w).mul_(other).sin_();
  };
  const auto shifted = [](In x, In w, In, In) {
    const Tensor y = rt::linear(x, w);
    return y - y.select(0, -1);
  };
  const auto into_an_operand = [](In, In, In, In other) {
    const Tensor h = other.exp();
    return h.mul_(h.narrow(1, 0, 3).mm(other.narrow(0, 0, 3)));
  };
  const auto run_all = [&](int64_t rows, int64_t columns, int64_t depth, rt::DType dtype,
                           bool by_columns) {
    const Tensor x = random_matrix(rows, depth, dtype, by_columns);
    x.select(0, 7).fill_(rt::testing::nan);
    const Tensor w = random_matrix(columns, depth, dtype, by_columns);
    const Tensor bias = rt::randn({columns}, {.dtype = dtype});
    const Tensor other = rt::randn({rows, columns}, {.dtype = dtype});
    const auto calls = [&](const auto& function, const std::string& names) {
      return calls_of(check_replayed(function, x, w, bias, other), "product(" + names);
    };
    return std::vector{calls(dropped, "tanh, mul, add, relu)"), calls(kept, "gelu"),
                       calls(in_place, "mul, sin)"), calls(shifted, "sub"),
                       calls(into_an_operand, "mul")};
  };
  for (const rt::DType dtype : {rt::float32, rt::float64}) {
    CHECK(run_all(1001, 19, 3, dtype, dtype == rt::float64) == std::vector{1, 1, 1, 0, 0});
  }
  const Threads scope(3);
  run_all(263, 131, 259, rt::float32, false);
  run_all(263, 131, 259, rt::float32, true);
}

TEST_CASE("random programs of products, sums and writes keep their bits when compiled") {
  const auto function = [](const Tensor& x, const Tensor& y, int seed) {
    std::mt19937 random(seed);
    std::vector all{x.clone(), y.clone()};
    const auto any = [&] {
      return all[all.size() - 1 - random() % std::min<size_t>(all.size(), 4)];
    };
    for (int i = 0; i < 24; ++i) {
      const Tensor a = any();
      const Tensor b = any();
      const Tensor weight = all[random() % 2];
      switch (random() % 9) {
        case 0: all.push_back(a.mm(b.t())); break;
        case 1: all.push_back(a.t().mm(b)); break;
        case 2: all.push_back(rt::linear(a, weight, b.select(0, 1))); break;
        case 3: all.push_back(rt::linear(a, weight)); break;
        case 4: all.push_back(a + b); break;
        case 5: all.push_back(a.sin() * b.select(0, 2)); break;
        case 6: a.add_(b); break;
        case 7: a.tanh_(); break;
        default: (i % 2 == 0 ? weight : a).select(1, 3).mul_(0.5);
      }
    }
    return std::vector{all.back(), any(), any()};
  };
  for (int seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    // Only the larger side is enough for an epilogue.
    const int64_t side = seed % 3 == 0 ? 129 : 21;
    check_replayed(function, rt::randn({side, side}) / 12, rt::randn({side, side}) / 12, seed);
  }
}
