#include "ops/wild/trial.h"

#include <algorithm>

#include "retape/core/layout.h"

namespace retape::wild {
namespace {

bool lies_in_its_storage(const Tensor& x) {
  if (!x.defined() || x.numel() == 0) return true;
  const auto capacity = static_cast<int64_t>(x.impl().storage->bytes()) / x.element_size();
  return x.storage_offset() >= 0 &&
         detail::extent(x.shape(), x.stride()) <= capacity - x.storage_offset();
}

bool was_written(const Tensor& x) { return x.defined() && x.impl().storage->version() > 0; }

void differentiate(const std::vector<Tensor>& results, const std::vector<Tensor>& operands,
                   bool twice) {
  std::vector<Tensor> leaves;
  for (const Tensor& x : operands) {
    if (x.defined() && x.requires_grad()) leaves.push_back(x);
  }
  for (const Tensor& result : results) {
    if (!result.defined() || !result.requires_grad() || leaves.empty()) continue;
    // The backward of a linear op is recorded only if the incoming gradient requires grad.
    const Tensor weight = ones_like(result, {.requires_grad = twice});
    const std::vector<Tensor> grads =
        autograd::grad({result}, leaves, {{weight}, true, twice, true});
    leaves.push_back(weight);
    if (twice) differentiate(grads, leaves, false);
    return;
  }
}

}  // namespace

Outcome run_trial(const Call& call, uint64_t seed, Arguments::Log log) {
  manual_seed(seed);
  Arguments any(seed, call.operands, log);
  Outcome outcome;
  try {
    const std::vector<Tensor> results = call.run(any);
    outcome.returned = true;
    if (!std::ranges::all_of(results, lies_in_its_storage)) {
      outcome.fault = "a result reaches outside its storage";
    }
    if (std::ranges::none_of(results, is_huge) && std::ranges::none_of(any.operands(), is_huge)) {
      log("the call returned, and its backward began");
      differentiate(results, any.operands(), seed % 3 == 0);
    }
  } catch (const Error& error) {
    if (seed == 0) {
      outcome.fault = fmt::format("it refused valid arguments: {}", error.what());
    } else if (!outcome.returned && std::ranges::any_of(any.operands(), was_written)) {
      outcome.fault = fmt::format("it changed an operand, and then threw: {}", error.what());
    }
  } catch (const TooSlow&) {  // NOLINT(bugprone-empty-catch): the op was not called
  } catch (const std::exception& error) {
    outcome.fault = fmt::format("it threw an exception that is no rt::Error: {}", error.what());
  }
  return outcome;
}

}  // namespace retape::wild
