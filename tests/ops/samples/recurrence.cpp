#include "retape/ops/recurrence.h"

#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

using detail::CellKind;

std::vector<Tensor> cell_results(CellKind kind, const detail::CellOperands& operands,
                                 bool reverse) {
  const auto [output, h, c] = detail::run_cell(kind, operands, reverse);
  return c.defined() ? std::vector{output, h, c} : std::vector{output, h};
}

}  // namespace

// A sample has four inputs, so some serve twice. Its input is batch first, as other samples' are.
OP(recurrence, Operands::small) {
  SAMPLE((reals({3, 2, 1}), reals({3, 1}), between(-1, 1, {4, 1}), between(-1, 1, 4)),
         cell_results(CellKind::lstm, {a.transpose(0, 1), b, b / 2, c, c.flip(0), d, d / 2},
                      any.flag()));
  SAMPLE((reals({3, 2, 1}), reals({3, 2}), between(-1, 1, {8, 1}), between(-1, 1, {1, 2})),
         cell_results(CellKind::lstm,
                      {a.transpose(0, 1), b.slice(1, 1), b, c, c.flip(0), {}, {}, d}, true));
  SAMPLE((reals({2, 3, 1}), reals({2, 1}), between(-1, 0.5, {3, 1}), between(-1, 0.5, 3)),
         cell_results(CellKind::gru, {a.transpose(0, 1), b, {}, c, c.flip(0), d / 2, d}, true));
  SAMPLE(
      (reals({3, 2, 2}), reals({3, 2}), between(-1, 1, {2, 2}), between(-1, 1, 2)),
      cell_results(any.choice(CellKind::lstm), {a.transpose(0, 1), b, {}, c, c.t(), {}, d}, false));
  WILD(cell_results(CellKind::lstm,
                    {any.reals({3, 2, 5}), any.reals({2, 4}), any.reals({2, 4}), any.reals({16, 5}),
                     any.reals({16, 4}), any.or_none(any.reals(16)), any.or_none(any.reals(16)),
                     any.or_none(any.reals({4, 4}))},
                    any.flag()));
}

}  // namespace retape::testing
