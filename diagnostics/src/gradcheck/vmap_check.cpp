#include "gradcheck/vmap_check.h"

#include <algorithm>

#include "gradcheck/op_run.h"
#include "gradcheck/reals.h"
#include "retape/func/detail/flat.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

using SampleDims = std::vector<std::optional<int64_t>>;

/// No size of a small test tensor is likely to be the same, which would hide a wrong dim.
constexpr int64_t sample_count = 7;

/// The point, with samples in the place of the batched inputs. These shrink a little, which keeps
/// their signs and orders, so that they stay valid inputs.
Tensors with_samples(const Tensors& point, const SampleDims& dims) {
  Tensors inputs = leaf_copies(point);
  for (size_t i = 0; i < point.size(); ++i) {
    if (!dims[i]) continue;
    const Tensor x = point[i].detach();
    Tensors samples;
    for (int64_t n = 0; n < sample_count; ++n) {
      samples.push_back(has_derivatives(x) ? x * (1 - static_cast<double>(n) / 256) : x);
    }
    inputs[i] = stack(samples).requires_grad_(point[i].requires_grad());
  }
  return inputs;
}

Tensors in_a_loop(const TestCase& test_case, const Tensors& inputs, const SampleDims& dims) {
  std::vector<Tensors> columns;
  for (int64_t n = 0; n < sample_count; ++n) {
    Tensors sample = inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (dims[i]) sample[i] = inputs[i].select(0, n);
      // Another check reports a function that writes to its inputs.
      if (sample[i].defined() && !sample[i].requires_grad())
        sample[i] = leaf_copy(sample[i], sample[i].dtype());
    }
    const Tensors outputs = test_case.call(sample);
    columns.resize(outputs.size());
    for (size_t k = 0; k < outputs.size(); ++k) columns[k].push_back(outputs[k]);
  }
  Tensors stacked;
  for (const Tensors& column : columns)
    stacked.push_back(column[0].defined() ? stack(column) : Tensor());
  return stacked;
}

std::string difference_from_loop(const TestCase& test_case, const SampleDims& dims, double share) {
  TestCase looped = test_case;
  looped.function = [&](const Tensors& inputs) { return in_a_loop(test_case, inputs, dims); };
  TestCase mapped = test_case;
  mapped.function = [&](const Tensors& inputs) {
    return vmap([&](const Tensors& sample) { return test_case.call(sample); }, inputs, dims,
                [](size_t) { return std::optional<int64_t>(0); }, func::Randomness::same, {});
  };
  const OpRun expected(looped, with_samples(test_case.point, dims));
  return OpRun(mapped, with_samples(test_case.point, dims)).difference_from(expected, share);
}

/// The gradients as a function of the inputs and of weights for the outputs, none of which
/// require grad, so that no second derivative is taken.
TestCase gradients_of(const TestCase& test_case) {
  TestCase gradients = test_case;
  for (Tensor& x : gradients.point) x = wants_grad(x) ? x.detach() : x;
  Generator generator(3);
  std::vector<bool> is_weighted;
  for (const Tensor& output : test_case.call(leaf_copies(test_case.point))) {
    is_weighted.push_back(wants_grad(output));
    if (wants_grad(output)) {
      gradients.point.push_back(from_reals(random_weights(real_count(output), generator), output));
    }
  }
  gradients.function = [&test_case, is_weighted](const Tensors& all) {
    const auto first_weight = all.begin() + std::ssize(test_case.point);
    Tensors arguments(all.begin(), first_weight);
    Tensors varied;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (wants_grad(test_case.point[i])) varied.push_back(arguments[i]);
    }
    const auto weighted_outputs = [&](const Tensors& given) {
      auto next = given.begin();
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (wants_grad(test_case.point[i])) arguments[i] = *next++;
      }
      const Tensors outputs = test_case.function(arguments);
      Outputs kept;
      for (size_t k = 0; k < outputs.size(); ++k) {
        if (is_weighted.at(k)) kept.values.push_back(outputs[k]);
      }
      return kept;
    };
    const NoGrad first_order;
    return linearize(weighted_outputs, varied).pullback({first_weight, all.end()});
  };
  return gradients;
}

/// The first `input_count` tensors of the point are inputs, and the others are weights.
void check_each_batching(const TestCase& test_case, size_t input_count, double share,
                         VmapFindings& findings) {
  const Tensors& point = test_case.point;
  const auto check = [&](const SampleDims& dims, const std::string& condition) {
    if (!findings.fault.empty()) return;
    try {
      const std::string fault = difference_from_loop(test_case, dims, share);
      if (!fault.empty()) findings.fault = condition + fault;
      findings.has_compared = true;
    } catch (const std::exception& error) {
      // What vmap refuses, such as a size that depends on the values, is no fault of the op.
      if (std::string_view(error.what()).find("vmap: ") == std::string_view::npos) throw;
      if (findings.refusal.empty())
        findings.refusal = fmt::format("{}it throws \"{}\"", condition, error.what());
    }
  };
  SampleDims all(point.size());
  for (size_t i = 0; i < point.size(); ++i) {
    if (point[i].defined() && !point[i].impl().is_number) all[i] = 0;
  }
  for (size_t i = 0; i < point.size() && std::ranges::count(all, 0) > 1; ++i) {
    if (!all[i]) continue;
    SampleDims alone(point.size());
    alone[i] = 0;
    check(alone, i < input_count ? fmt::format("if input {} alone is batched, ", i)
                                 : "if the gradient of an output alone is batched, ");
  }
  check(all, "");
}

}  // namespace

VmapFindings check_vmap(const TestCase& test_case, double share) {
  VmapFindings findings;
  check_each_batching(test_case, test_case.point.size(), share, findings);
  if (!findings.fault.empty() || !findings.has_compared) return findings;
  check_each_batching(gradients_of(test_case), test_case.point.size(), share, findings);
  if (!findings.fault.empty())
    findings.fault.insert(0, "with the gradients inside a vmap as outputs, ");
  return findings;
}

}  // namespace retape::detail
