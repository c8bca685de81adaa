// Seeded random programs of views, writes through them and ordinary ops, run beside a model.

#include <complex>

#include "ops/random_views.h"
#include "support/check.h"

namespace retape::testing::model {
namespace {

struct Tally {
  int writes = 0;
  int aliasing_writes = 0;
  int refused_writes = 0;
  int gradients = 0;
  int refused_backwards = 0;
};

class Program : public Views {
 public:
  Program(uint32_t seed, Tally& tally) : Views(seed), tally_(tally), careless_(one_in(4)) {}

  /// What went wrong, or "".
  std::string run() {
    for (int i = 0; i < 2; ++i) {
      const Sizes shape = {2 + below(3), 1 + below(4), 2};
      keep(new_leaf(shape));
      keep({values_.back().tensor.clone(), values_.back().array.copy()});
    }
    keep(constant({3, 4}));
    for (int64_t steps = 5 + below(40); steps > 0 && fault_.empty(); --steps) {
      step();
      for (const Value& x : values_) {
        if (fault_.empty())
          fault_ = mismatch(x.tensor, tensor_of(x.array.values(), x.array.shape), {1e-9, 1e-9});
      }
    }
    if (fault_.empty()) check_gradients();
    return fault_;
  }

 private:
  void step() {
    const int64_t chosen = below(std::ssize(values_));
    const Value x = values_[chosen];
    const int64_t kind = below(20);
    note("with %{} of shape {}:", chosen, x.tensor.shape());
    if (kind < 6) {
      const Value view = view_of(one_in(2) ? x : view_of(x));
      if (!view.tensor.is_same(x.tensor)) keep(view);
    } else if (kind < 15) {
      write(one_in(2) ? x : view_of(x));
    } else if (kind < 17) {
      keep(computed(x));
    } else if (kind < 19 && !x.array.memory->of_leaf) {
      note("  in place:");
      values_[chosen] = x.array.rank() > 0 ? view_of(x, true) : x;
    } else if (values_.size() > 3) {
      note("  drop it");
      values_.erase(values_.begin() + chosen);
    }
  }

  void keep(const Value& x) {
    note("  keep as %{}", values_.size());
    values_.push_back(x);
  }

  Value constant(const Sizes& shape) {
    const Array array = Array::of(shape, [&](const Position&) { return Jet{number()}; });
    return {tensor_of(array.values(), shape), array};
  }

  Value new_leaf(const Sizes& shape) {
    const Array array =
        Array::of(shape, [&](const Position&) { return Jet{number(), number(), number()}; });
    array.memory->of_leaf = true;
    Tensor leaf = tensor_of(array.values(), shape);
    if (one_in(2)) leaf = leaf.T().contiguous().T().detach();
    return leaves_.emplace_back(leaf.requires_grad_(), array);
  }

  /// Something that broadcasts to `shape`: a view of a live value if one turns up, at best of
  /// `near`.
  Value operand(const Sizes& shape, const Value& near) {
    note("  an operand of shape {}:", Shape(shape));
    for (int attempt = 0; attempt < 6; ++attempt) {
      const int64_t chosen = below(std::ssize(values_));
      const bool related = values_[chosen].array.memory == near.array.memory;
      if (attempt < 3 && !related) continue;
      note("  try %{}", chosen);
      Value x = view_of(values_[chosen]);
      while (x.array.rank() > std::ssize(shape) && x.array.shape[0] > 0) {
        x = {x.tensor.select(0, -1), select(x.array, 0, x.array.shape[0] - 1)};
      }
      if (x.array.count() == 0) continue;
      for (int64_t d = 0; d < x.array.rank(); ++d) {
        const int64_t wanted = shape[std::ssize(shape) - x.array.rank() + d];
        const int64_t size = x.array.shape[d] >= wanted ? wanted : 1;
        const int64_t start = below(x.array.shape[d] - size + 1);
        x = {x.tensor.narrow(d, start, size), slice(x.array, d, start, size)};
      }
      return x;
    }
    return one_in(2) ? constant(shape) : new_leaf(shape);
  }

  /// For an op that saves its operand. A careful program clones it, so that it stays as it is.
  Tensor to_save(const Value& x) const {
    x.array.memory->saved = x.array.memory->saved || careless_;
    return careless_ ? x.tensor : x.tensor.clone();
  }

  Value computed(const Value& x) {
    const Array& a = x.array;
    const int64_t kind = a.rank() == 0 ? below(3) : below(7);
    const int64_t d = a.rank() == 0 ? 0 : below(a.rank());
    note("  compute kind {} along dim {}", kind, d);
    if (kind == 0) {
      return {to_save(x).sin(), Array::of(a.shape, [&](const Position& p) { return sin(a[p]); })};
    }
    if (kind == 3) {
      return {x.tensor.flip(d), Array::of(a.shape, [&](const Position& p) {
                return a[replaced(p, d, a.shape[d] - 1 - p[d])];
              })};
    }
    if (kind == 4) {
      return {x.tensor.sum(d), Array::of(without(a.shape, d), [&](const Position& p) {
                Jet sum;
                for (int64_t i = 0; i < a.shape[d]; ++i) sum = sum + a[with(p, d, i)];
                return sum;
              })};
    }
    const Value y = operand(a.shape, x);
    const Array& b = y.array;
    if (kind == 1) {
      return {to_save(x) * to_save(y),
              Array::of(a.shape, [&](const Position& p) { return a[p] * b[p]; })};
    }
    if (kind == 2 || a.rank() >= 4 || a.count() > 24) {
      return {x.tensor + y.tensor,
              Array::of(a.shape, [&](const Position& p) { return a[p] + b[p]; })};
    }
    const Array pairs = Array::of(with(a.shape, a.rank(), 2), [&](const Position& p) {
      return (p.back() == 0 ? a : b)[without(p, a.rank())];
    });
    const Tensor second = y.tensor.expand(a.shape);
    return {kind == 5 ? stack({x.tensor, second}, -1) : complex(x.tensor, second).view_as_real(),
            pairs};
  }

  /// Tells whether the write took place. If it did not, there must have been a reason.
  bool attempt(const Value& x, const Array& source, FunctionRef<void()> write) {
    const bool aliases = x.array.shares_a_cell(source);
    bool justified = false;
    try {
      write();
      if (x.array.memory->of_leaf) fault_ = "a leaf was written";
      stale_save_ = stale_save_ || x.array.memory->saved;
      ++tally_.writes;
      tally_.aliasing_writes += aliases ? 1 : 0;
      return true;
    } catch (const ShapeError&) {
      justified = x.array.repeats_a_cell();
    } catch (const AutogradError&) {
      justified = x.array.memory->of_leaf;
    } catch (const ValueError&) {
      justified = aliases;
    }
    if (!justified) fault_ = "a sound write was refused";
    note("  refused");
    ++tally_.refused_writes;
    return false;
  }

  void write(const Value& x) {
    if (x.array.memory->of_leaf && !one_in(8)) return;
    const int64_t kind = below(x.array.rank() > 0 && x.array.count() > 0 ? 12 : 8);
    note("  write kind {}", kind);
    if (kind < 8) {
      write_elements(x, kind);
    } else {
      write_by_index(x, kind - 8);
    }
  }

  // The model reads from copies, which makes each write its out-of-place equivalent.
  void write_elements(const Value& x, int64_t kind) {
    const Tensor& t = x.tensor;
    const Value y = operand(kind == 1 || kind == 5 || kind == 6 ? Sizes{} : x.array.shape, x);
    const Array a = x.array.copy();
    const Array b = y.array.copy();
    const Value noise = constant(a.shape);
    const auto masked = [&](const Position& p) { return noise.array[p].value > 0 ? b[p] : a[p]; };
    const auto apply = [&](FunctionRef<void()> write, FunctionRef<Jet(const Position&)> element) {
      if (!attempt(x, y.array, write)) return;
      for (const Position& p : positions_in(a.shape)) x.array[p] = element(p);
    };
    switch (kind) {
      case 0: return apply([&] { t.copy_(y.tensor); }, [&](const Position& p) { return b[p]; });
      case 1: return apply([&] { t.fill_(y.tensor); }, [&](const Position& p) { return b[p]; });
      case 2:
        return apply([&] { t.add_(y.tensor, {.alpha = -0.5}); },
                     [&](const Position& p) { return a[p] + Jet{-0.5} * b[p]; });
      case 3:
        // An operand on the target's own storage is the library's to protect.
        return apply([&] { t.mul_(y.array.memory == x.array.memory ? y.tensor : to_save(y)); },
                     [&](const Position& p) { return a[p] * b[p]; });
      case 4: return apply([&] { t.sin_(); }, [&](const Position& p) { return sin(a[p]); });
      case 5: return apply([&] { t.masked_fill_(noise.tensor > 0, y.tensor); }, masked);
      case 6: return apply([&] { t.index_put_({noise.tensor > 0}, y.tensor); }, masked);
      default: break;
    }
    if (!holds_pairs(t)) return apply([&] { t.zero_(); }, [](const Position&) { return Jet(); });
    apply([&] { t.view_as_complex().mul_(std::complex(0.0, 1.0)); },
          [&](const Position& p) {
            return Jet{p.back() == 0 ? -1.0 : 1.0} * a[replaced(p, a.rank() - 1, 1 - p.back())];
          });
  }

  void write_by_index(const Value& x, int64_t kind) {
    const Tensor& t = x.tensor;
    const int64_t d = below(x.array.rank());
    const bool adds = kind >= 2;
    std::vector<int64_t> chosen = shuffled(x.array.shape[d]);
    chosen.resize(1 + below(std::ssize(chosen)));
    if (adds) chosen.push_back(chosen[0]);
    const Sizes shape = replaced(x.array.shape, d, std::ssize(chosen));
    note("  at {} along dim {}", Shape(chosen), d);

    const Value y = operand(shape, x);
    const Array b = y.array.copy();
    std::vector<Index> subscript(d, Slice());
    subscript.emplace_back(chosen);
    const Tensor each = tensor(chosen, replaced(Sizes(shape.size(), 1), d, shape[d])).expand(shape);
    const bool done = attempt(x, y.array, [&] {
      if (kind == 1) {
        t.scatter_(d, each, y.tensor.expand(shape));
      } else if (kind == 3) {
        t.index_add_(d, tensor(chosen), y.tensor.expand(shape));
      } else {
        t.index_put_(subscript, y.tensor, {.accumulate = adds});
      }
    });
    if (!done) return;
    for (const Position& p : positions_in(shape)) {
      Jet& cell = x.array[replaced(p, d, chosen[p[d]])];
      cell = adds ? cell + b[p] : b[p];
    }
  }

  /// The sum of the leaves' gradients times one of the model's directions.
  Tensor along(double Jet::* direction, const Tensor& loss, bool create_graph) const {
    Tensor sum = zeros({}, {.dtype = float64});
    if (!loss.requires_grad()) return sum;
    std::vector<Tensor> leaves;
    leaves.reserve(leaves_.size());
    for (const Value& leaf : leaves_) leaves.push_back(leaf.tensor);
    const std::vector<Tensor> grads = autograd::grad(
        {loss}, leaves, {.retain_graph = true, .create_graph = create_graph, .allow_unused = true});
    for (size_t i = 0; i < grads.size(); ++i) {
      std::vector<double> steps;
      for (const Jet& cell : leaves_[i].array.memory->cells) steps.push_back(cell.*direction);
      if (grads[i].defined())
        sum = sum + (grads[i] * tensor_of(steps, leaves_[i].array.shape)).sum();
    }
    return sum;
  }

  void check_gradients() {
    Tensor loss = zeros({}, {.dtype = float64});
    Jet expected;
    for (const Value& x : values_) {
      if (one_in(3)) continue;
      const Value weights = constant(x.array.shape);
      loss = loss + (x.tensor * weights.tensor).sum();
      for (const Position& p : positions_in(x.array.shape)) {
        expected = expected + x.array[p] * weights.array[p];
      }
    }
    values_.clear();
    try {
      const Tensor recorded = along(&Jet::du, loss, true);
      const Tensor actual =
          stack({along(&Jet::du, loss, false), recorded, along(&Jet::dv, recorded, false)});
      fault_ =
          mismatch(actual, tensor_of({expected.du, expected.du, expected.duv}, {3}), {1e-8, 1e-8});
      ++tally_.gradients;
    } catch (const AutogradError& error) {
      if (!stale_save_) fault_ = error.what();
      ++tally_.refused_backwards;
    }
  }

  Tally& tally_;
  bool careless_;
  bool stale_save_ = false;
  std::vector<Value> leaves_;
  std::vector<Value> values_;
  std::string fault_;
};

TEST_CASE("random programs of views and writes match their out-of-place equivalents") {
  constexpr int programs = 1000;
  Tally tally;
  for (uint32_t seed = 0; seed < programs; ++seed) {
    Program program(seed, tally);
    std::string fault;
    try {
      fault = program.run();
    } catch (const Error& error) {
      fault = error.what();
    }
    REQUIRE_MESSAGE(fault.empty(), fault, "\nseed ", seed, ":\n", program.listing());
  }
  // The programs do reach what they are for.
  CHECK(tally.writes > 5 * programs);
  CHECK(tally.aliasing_writes > programs);
  CHECK(tally.refused_writes > programs / 4);
  CHECK(tally.gradients > programs * 3 / 4);
  CHECK(tally.refused_backwards > programs / 50);
}

}  // namespace
}  // namespace retape::testing::model
