// gradcheck, opcheck, assert_close and the drawing of a tape.

#include "python_function.h"
#include "retape/autograd/tape.h"
#include "retape/diagnostics/dot.h"
#include "retape/testing.h"
#include "table.h"

namespace retape::python {
namespace {

/// From pairs of a name and a tensor.
std::vector<NamedTensor> named_tensors(nb::handle pairs) {
  std::vector<NamedTensor> named;
  for (const nb::handle pair : pairs) {
    named.push_back({std::string(returned<std::string_view>(nb::object(pair[0]), "a name")),
                     returned_tensor(pair[1])});
  }
  return named;
}

/// From (eps, atol, rtol, nondet_tol, fast_mode, check_forward_ad).
GradcheckOptions gradcheck_options(nb::handle values) {
  const auto number = [&](int at) { return returned<MaybeFloat>(values[at], "a number or None"); };
  return {number(0),
          number(1),
          number(2),
          returned<double>(values[3], "a number"),
          returned<bool>(values[4], "a bool"),
          returned<bool>(values[5], "a bool")};
}

nb::object run_gradcheck(int64_t order, nb::handle function, const Tensors& inputs,
                         nb::handle state, nb::handle settings) {
  const auto run = on_tensors(function);
  const GradcheckOptions options = gradcheck_options(settings);
  const GradcheckReport report =
      state.is_none() ? detail::check_function(static_cast<int>(order), run, inputs, options)
                      : detail::check_with_state(static_cast<int>(order), run, inputs,
                                                 named_tensors(state), options);
  nb::list culprits;
  for (const GradcheckCulprit& culprit : report.culprits) culprits.append(to_python(culprit.op));
  nb::list notes;
  for (const std::string& note : report.notes) notes.append(to_python(note));
  return nb::make_tuple(static_cast<bool>(report), to_python(to_string(report)), report.compared,
                        report.failed, report.kinks, report.unjudged, report.deterministic,
                        nb::tuple(culprits), nb::tuple(notes));
}

nb::object run_opcheck(nb::handle function, const Tensors& inputs, nb::handle settings,
                       double float32_tol, MaybeDevice device) {
  constexpr const char* outcomes[] = {"passed", "failed", "skipped"};
  const OpcheckReport report = detail::check_op(on_tensors(function), inputs,
                                                {gradcheck_options(settings), float32_tol, device});
  nb::dict checks;
  for (const OpcheckReport::Check& check : report.checks) {
    checks[check.name.c_str()] = outcomes[static_cast<int>(check.outcome)];
  }
  return nb::make_tuple(static_cast<bool>(report), to_python(to_string(report)), checks);
}

std::string difference(In actual, In expected, MaybeFloat rtol, MaybeFloat atol, bool equal_nan,
                       bool check_device, bool check_dtype, bool check_stride) {
  const CompareOptions options{rtol, atol, equal_nan, check_device, check_dtype, check_stride};
  return testing::compare(actual, expected, options).difference;
}

Tensors leaves_behind(In result) {
  Tensors leaves;
  for (const auto& node : detail::nodes_behind({result})) {
    if (Tensor leaf = detail::leaf_of(*node); leaf.defined()) leaves.push_back(std::move(leaf));
  }
  return leaves;
}

}  // namespace

void bind_checks(const Table& table) {
  const Table checks = table.submodule("_checks").holding_gil();
  checks.function("gradcheck(order, func, inputs, state, settings)", run_gradcheck);
  checks.function("as_checked_input(input)", detail::as_checked_input);
  checks.function("opcheck(func, inputs, settings, float32_tol, device)", run_opcheck);
  checks.function(
      "difference(actual, expected, rtol, atol, equal_nan, check_device, check_dtype, "
      "check_stride)",
      difference);
  checks.function("leaves_behind(result)", leaves_behind);
  checks.function("to_dot(results, names)", [](const Tensors& results, nb::handle names) {
    return to_dot(results, named_tensors(names));
  });
}

}  // namespace retape::python
