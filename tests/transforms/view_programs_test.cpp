// Random programs of views and writes, under every nesting of the transforms. The reference is the
// tape, which tests/ops/view_programs_test.cpp holds to a model.

#include "ops/random_views.h"
#include "retape/core/layout.h"
#include "transforms/nestings.h"

namespace retape::testing::model {
namespace {

class WritingProgram : public Views {
 public:
  explicit WritingProgram(uint32_t seed) : Views(seed) {}

  /// The targets start as zeros, as a constant, and as results of the input.
  Tensor run(const Tensor& x) {
    const Tensor constant = weights_like(x);
    const std::vector<Tensor> roots{zeros({3, 4}, x.options()), constant.clone(), x.clone(),
                                    (x * x).t() + 1};
    for (int step = 0; step < 6; ++step) {
      const Tensor target = some_view(roots[below(4)]);
      const Tensor source = some_view(one_in(3)   ? x
                                      : one_in(5) ? constant
                                                  : roots[below(4)])
                                .clone();
      if (!detail::may_overlap_itself(target.shape(), target.stride())) write(target, source);
    }
    std::vector<Tensor> parts{x.flatten()};
    for (const Tensor& root : roots) parts.push_back(root.flatten());
    parts.push_back(some_view(roots[below(4)]).flatten());
    return cat(parts);
  }

 private:
  Tensor some_view(const Tensor& root) {
    note("from a root:");
    Value value{root,
                Array::of({root.size(0), root.size(1)}, [](const Position&) { return Jet(); })};
    for (int64_t left = below(4); left > 0; --left) value = view_of(value);
    return value.tensor;
  }

  void write(const Tensor& target, const Tensor& source) {
    const Tensor values =
        source.shape() == target.shape() ? source : source.sum() * weights_like(target) / 8;
    const int64_t kind = below(7);
    note("write {}", kind);
    switch (kind) {
      case 0: target.copy_(values); break;
      case 1: target.add_(values); break;
      case 2: target.mul_(values); break;
      case 3: target.fill_(source.sum() / 8); break;
      case 4: target.masked_fill_(values > 0.1, 2); break;
      case 5: target.sin_(); break;
      default: target.zero_();
    }
  }
};

TEST_CASE("random programs of views and writes have the tape's derivatives under all transforms") {
  const uint32_t count = get_default_device().is_cpu() ? 300 : 5;
  for (uint32_t seed = 0; seed < count; ++seed) {
    manual_seed(seed);
    const Tensor x = doubles({3, 4});
    WritingProgram shown(seed);
    shown.run(x);
    INFO("seed ", seed, "\n", shown.listing());
    const Unary program = [seed](const Tensor& at) { return WritingProgram(seed).run(at); };
    CHECK_NOTHROW(check_first_order(program, x));
    CHECK_NOTHROW(check_second_order(program, x));
  }
}

}  // namespace
}  // namespace retape::testing::model
