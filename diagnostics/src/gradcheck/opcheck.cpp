#include "retape/diagnostics/opcheck.h"

#include <algorithm>

#include "gradcheck/check.h"
#include "gradcheck/op_run.h"
#include "gradcheck/precision.h"
#include "gradcheck/recording.h"
#include "gradcheck/rules.h"
#include "gradcheck/tangent_check.h"
#include "gradcheck/vmap_check.h"

namespace retape {
namespace detail {
namespace {

struct Result {
  OpcheckReport::Outcome outcome;
  std::string remark;
};

Result failed_if(std::string fault) {
  return {fault.empty() ? OpcheckReport::Outcome::passed : OpcheckReport::Outcome::failed,
          std::move(fault)};
}

Result skipped(std::string reason) { return {OpcheckReport::Outcome::skipped, std::move(reason)}; }

/// New leaves, which require grad where the old ones do.
Tensors changed(const Tensors& inputs, FunctionRef<Tensor(const Tensor&)> change) {
  Tensors leaves(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    leaves[i] = change(inputs[i].detach()).detach().requires_grad_(inputs[i].requires_grad());
  }
  return leaves;
}

constexpr auto in_single_precision = [](const Tensor& x) {
  return is_inexact(x.dtype()) ? x.to(x.is_complex() ? complex64 : float32) : x.clone();
};

/// Whether float32 could not hold the cube of the largest element.
bool strains_float32(const Tensor& tensor) {
  const double size = largest_magnitude(to_reals(tensor));
  return size > 0x1p42 || (size > 0 && size < 0x1p-42);
}

class OpChecks {
 public:
  OpChecks(const TestCase& test_case, const OpcheckOptions& options)
      : test_case_(test_case), options_(options), recording_(test_case) {}

  Result first_order() const { return derivatives(1); }

  Result second_order() const { return is_once_differentiable() ? only_once() : derivatives(2); }

  Result create_graph() const {
    if (is_once_differentiable()) return only_once();
    return failed_if(OpRun(test_case_, fresh(), true).difference_from(plain(), share()));
  }

  /// A backward often skips the gradients that are not wanted, and may skip the wrong ones.
  Result each_alone() const {
    if (requiring_grad(test_case_.point).size() < 2) return failed_if("");
    const OpRun all = plain();
    for (size_t i = 0; i < test_case_.point.size(); ++i) {
      if (!wants_grad(test_case_.point[i])) continue;
      const Tensors inputs = fresh();
      OpRun expected = all;
      for (size_t other = 0; other < inputs.size(); ++other) {
        if (other == i || !wants_grad(inputs[other])) continue;
        inputs[other].requires_grad_(false);
        expected.grads[other] = Tensor();
      }
      const std::string fault = OpRun(test_case_, inputs).difference_from(expected, share());
      if (!fault.empty())
        return failed_if(fmt::format("if input {} alone wants one, {}", i, fault));
    }
    return failed_if("");
  }

  Result single_precision() const {
    if (recording_.drew_random_numbers) return skipped("its random numbers depend on the dtype");
    // Both get the same rounded inputs, so only the op's own error is left.
    const Tensors narrow = changed(test_case_.point, in_single_precision);
    std::string refusal;
    const auto wide_run = attempt(widened_to(float64, narrow), refusal);
    const auto narrow_run = attempt(narrow, refusal);
    if (!wide_run || !narrow_run) return skipped(refusal);
    std::string fault = narrow_run->difference_from(*wide_run, options_.float32_tol);
    if (fault.empty() || recording_.precision != float64) return failed_if(std::move(fault));
    for (const Tensors* tensors : {&test_case_.point, &wide_run->outputs, &wide_run->grads}) {
      if (std::ranges::any_of(*tensors, strains_float32)) {
        return skipped("float32 has too little range for these values; try some nearer to one");
      }
    }
    return failed_if(std::move(fault));
  }

  Result strided() const {
    if (recording_.drew_random_numbers) return skipped("its random numbers depend on the strides");
    const Tensors dense = changed(
        test_case_.point, [](const Tensor& x) { return x.clone(MemoryFormat::contiguous); });
    std::string refusal;
    const auto dense_run = attempt(dense, refusal);
    const auto strided_run =
        attempt(changed(test_case_.point, [](const Tensor& x) { return with_gaps(x); }), refusal);
    if (!dense_run) return skipped(refusal);
    if (!strided_run) return failed_if(refusal);
    return failed_if(strided_run->difference_from(*dense_run, share()));
  }

  /// With no rows in the first input, and in the others that have as many.
  Result empty() const {
    const auto has_rows = [](const Tensor& x) { return x.defined() && x.dim() > 0; };
    const auto first = std::ranges::find_if(test_case_.point, has_rows);
    if (first == test_case_.point.end()) return skipped("its inputs have no dims");
    const Tensors inputs = changed(test_case_.point, [&](const Tensor& x) {
      return (has_rows(x) && x.size(0) == first->size(0) ? x.slice(0, 0, 0) : x).clone();
    });
    std::string refusal;
    const auto run = OpRun::unless_refused(test_case_, inputs, refusal);
    if (!run) return skipped(refusal);
    if (!to_reals(run->outputs).empty()) return failed_if("");
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Reals grad = to_reals(run->grads[i]);
      if (std::ranges::count(grad, 0.0) == std::ssize(grad)) continue;
      return failed_if(fmt::format("the outputs are empty, but input {} gets a gradient", i));
    }
    return failed_if("");
  }

  Result unchanged() const {
    const Tensors inputs = fresh();
    const OpRun run(test_case_, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].defined()) continue;
      const Tensor now = inputs[i].detach();
      const Tensor before = test_case_.point[i].detach();
      if (((now == before) | (now.isnan() & before.isnan())).all().item<bool>()) continue;
      return failed_if(fmt::format("input {} was written to", i));
    }
    return failed_if("");
  }

  Result devices() const {
    const auto first = std::ranges::find_if(test_case_.point, wants_grad);
    Device other = options_.device.value_or(first->device());
    if (other.is_cpu() && !options_.device && cuda::is_available()) other = "cuda";
    if (other.is_cpu()) return skipped("there is no device but the CPU");
    const auto on = [&](Device device, std::string& refusal) {
      return attempt(changed(fresh(), [&](const Tensor& x) { return x.to(device); }), refusal);
    };
    std::string refusal;
    const auto on_host = on(Device(), refusal);
    const auto on_other = on(other, refusal);
    if (!on_host || !on_other) return options_.device ? failed_if(refusal) : skipped(refusal);
    return failed_if(on_other->difference_from(*on_host, share()));
  }

  Result tangents() const { return failed_if(check_tangents(test_case_, share())); }

  Result vmap() const {
    const auto [fault, refusal, has_compared] = check_vmap(test_case_, share());
    if (!fault.empty()) return failed_if(fault);
    return has_compared ? Result{OpcheckReport::Outcome::passed, refusal} : skipped(refusal);
  }

 private:
  Tensors fresh() const { return leaf_copies(test_case_.point); }
  OpRun plain() const { return {test_case_, fresh()}; }

  /// The relative tolerance for two computations of the same thing in the same precision.
  double share() const {
    return recording_.precision == float32 ? options_.float32_tol
                                           : rounding_share(recording_.precision);
  }

  /// A dtype or a device may be refused by the forward, or by the backward alone.
  std::optional<OpRun> attempt(const Tensors& inputs, std::string& refusal) const {
    try {
      return OpRun::unless_refused(test_case_, inputs, refusal);
    } catch (const DTypeError& error) {
      refusal = fmt::format("its backward throws \"{}\"", error.what());
      return std::nullopt;
    }
  }

  bool is_once_differentiable() const {
    return std::ranges::any_of(
        recording_.calls, [](const RecordedCall& call) { return call.op->once_differentiable; });
  }

  static Result only_once() { return skipped("the op is marked as differentiable only once"); }

  Result derivatives(int order) const {
    const GradcheckReport report = check(order, test_case_, options_.gradcheck);
    if (!report) return failed_if(to_string(report));
    return {OpcheckReport::Outcome::passed, report.notes.empty() ? "" : report.notes.front()};
  }

  const TestCase& test_case_;
  const OpcheckOptions& options_;
  Recording recording_;
};

}  // namespace

OpcheckReport check_op(ListFunction function, const Tensors& inputs,
                       const OpcheckOptions& options) {
  RETAPE_CHECK(std::ranges::any_of(inputs, wants_grad), ValueError,
               "opcheck: no input requires grad; make the inputs with {{.requires_grad = true}}");
  const InferenceMode recording(false);
  const TestCase test_case{function, inputs};
  const OpChecks checks(test_case, options);
  const std::pair<const char*, Result (OpChecks::*)() const> list[] = {
      {"first order", &OpChecks::first_order},
      {"second order", &OpChecks::second_order},
      {"with and without create_graph", &OpChecks::create_graph},
      {"each gradient alone", &OpChecks::each_alone},
      {"float32 against float64", &OpChecks::single_precision},
      {"strided inputs", &OpChecks::strided},
      {"empty inputs", &OpChecks::empty},
      {"inputs left unchanged", &OpChecks::unchanged},
      {"CPU against another device", &OpChecks::devices},
      {"tangents against the backward", &OpChecks::tangents},
      {"vmap against a loop", &OpChecks::vmap}};

  OpcheckReport report;
  for (const auto& [name, run] : list) {
    try {
      const Result result = (checks.*run)();
      report.checks.push_back({name, result.outcome, result.remark});
    } catch (const std::exception& error) {
      report.checks.push_back(
          {name, OpcheckReport::Outcome::failed, fmt::format("it throws \"{}\"", error.what())});
    }
  }
  return report;
}

}  // namespace detail

OpcheckReport::operator bool() const {
  return !checks.empty() &&
         std::ranges::count(checks, OpcheckReport::Outcome::failed, &Check::outcome) == 0;
}

std::string to_string(const OpcheckReport& report) {
  static constexpr const char* outcomes[] = {"passed ", "FAILED ", "skipped"};
  std::string text = report ? "opcheck passed" : "opcheck failed";
  for (const auto& [name, outcome, remark] : report.checks) {
    text += fmt::format("\n  {}  {}{}", outcomes[static_cast<int>(outcome)], name,
                        remark.empty() ? "" : ": ");
    for (const char letter : remark)
      text += letter == '\n' ? "\n           " : std::string(1, letter);
  }
  return text;
}

}  // namespace retape
