#include "vmap/batching.h"

#include <algorithm>
#include <optional>
#include <span>

#include "retape/autograd/forward_ad.h"
#include "retape/autograd/history.h"
#include "retape/tensor.h"

namespace retape::transforms {
namespace {

template <class Get>
TensorList run_with(const OpCall& call, const Get& get) {
  TensorList inputs;
  for (int64_t i = 0; i < call.inputs.size(); ++i) inputs.push_back(get(i));
  return OpCall{call.op, call.attributes, call.inputs, call.in_place}.run(
      InputList().add_all(inputs));
}

/// Empty where the rule does not apply. The loop then gives the result, or the usual error.
std::optional<TensorList> by_rule(const OpCall& call, const BatchContext& b) {
  if (call.op.batch) {
    TensorList results = call.op.batch(call.attributes, b);
    return results.empty() ? std::nullopt : std::optional(std::move(results));
  }
  if (call.op.batching == Batching::elementwise) {
    int64_t rank = 0;
    bool has_samples = false;
    for (int64_t i = 0; i < b.input_count(); ++i) {
      if (b.sample(i).defined()) rank = std::max(rank, b.sample(i).dim());
      has_samples = has_samples || b.is_batched(i);
    }
    if (!has_samples || (call.in_place && rank > b.sample(0).dim())) return std::nullopt;
    return run_with(call, [&](int64_t i) { return b.aligned(i, rank); });
  }
  if (call.op.batching == Batching::stacked) {
    return run_with(call, [&](int64_t i) { return b.batched(i); });
  }
  if (call.op.batching != Batching::folded || call.in_place) return std::nullopt;
  TensorList results = run_with(call, [&](int64_t i) { return b.folded(i); });
  for (Tensor& result : results) result = b.unfolded(result);
  return results;
}

int64_t holders_of_node(const Tensor& x) {
  return x.defined() && x.requires_grad() ? detail::edge_of(x).node->use_count() : 0;
}

/// Whether a custom op's rule has worked on raw memory, so that derivatives do not pass through it.
/// `holders` are those of each input's node before the rule. One that has written cannot be undone.
bool has_lost_derivatives(const BatchContext& b, const TensorList& results,
                          std::span<const int64_t> holders) {
  if (std::ranges::none_of(results, [](auto& y) { return y.defined() && is_inexact(y.dtype()); })) {
    return false;
  }
  bool is_lost = false;
  for (int64_t i = 0; i < b.input_count(); ++i) {
    const Tensor& x = b.input(i);
    if (!x.defined()) continue;
    if (b.is_batched(i) && x.impl().storage->version() > 0) return false;
    const bool is_returned = std::ranges::any_of(results, [&](auto& y) { return y.is_same(x); });
    const bool is_unused = b.is_batched(i) && is_grad_enabled() && x.requires_grad() &&
                           !is_returned && holders_of_node(x) == holders[i];
    is_lost = is_lost || is_unused ||
              (detail::has_tangent(x) && std::ranges::none_of(results, detail::has_tangent));
  }
  return is_lost;
}

TensorList in_a_loop(const VmapLevel& level, const OpCall& call, const BatchContext& b) {
  // An op that may write gets copies, or each sample's write would outdate what the others saved.
  const auto may_write = [&](int64_t i) {
    return b.is_batched(i) && (call.in_place ? i == 0 : call.op.forward_in_context != nullptr);
  };
  std::vector<Tensors> copies(b.input_count());
  TensorList results = stack_over_samples(level, call.op, [&](int64_t sample) {
    const TensorList own = run_with(call, [&](int64_t i) {
      const Tensor x = b.is_batched(i) ? b.input(i).select(0, sample) : b.input(i);
      return may_write(i) ? copies[i].emplace_back(x.clone()) : x;
    });
    return call.in_place ? TensorList() : own;
  });
  const auto is_written = [](const Tensor& copy) { return copy.impl().storage->version() > 0; };
  for (int64_t i = 0; i < b.input_count(); ++i) {
    if (std::ranges::any_of(copies[i], is_written)) b.input(i).copy_(stack(copies[i]));
  }
  return results;
}

}  // namespace

GeneratorState generator_state() {
  const detail::HiddenRecorder hidden;
  return default_generator().get_state();
}

TensorList stack_over_samples(const VmapLevel& level, const OpInfo& op,
                              FunctionRef<TensorList(int64_t)> work) {
  InterceptorScope::announce_fallback(op);
  const GeneratorState start = generator_state();
  std::vector<Tensors> columns;
  for (int64_t sample = 0; sample < level.size(); ++sample) {
    const TensorList results = work(sample);
    const bool has_drawn = generator_state() != start;
    if (has_drawn) level.check_may_draw(op.name);
    if (level.randomness() == func::Randomness::same && sample + 1 < level.size()) {
      RETAPE_CHECK(
          has_drawn || !op.random || (!results.empty() && results[0].numel() == 0), ValueError,
          "vmap: {} can repeat its numbers for parameters that differ between samples only "
          "with the default generator",
          op.name);
      if (has_drawn) default_generator().set_state(start);
    }
    if (sample == 0) columns.resize(results.size());
    RETAPE_CHECK(std::ssize(columns) == results.size(), ShapeError,
                 "vmap: {} gives {} results for one sample and {} for another", op.name,
                 columns.size(), results.size());
    for (int64_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
  }
  TensorList stacked;
  for (Tensors& column : columns) {
    const auto first = std::ranges::find_if(column, &Tensor::defined);
    const Tensor model = first == column.end() ? Tensor() : *first;
    for (Tensor& result : column) {
      if (!model.defined()) break;
      if (!result.defined()) result = zeros_like(model);
      RETAPE_CHECK(result.shape() == model.shape(), ShapeError,
                   "vmap: {} gives a result of shape {} for one sample and {} for another; a size "
                   "that depends on the values cannot be batched",
                   op.name, model.shape(), result.shape());
    }
    stacked.push_back(model.defined() ? stack(column) : model);
  }
  return stacked;
}

TensorList run_batched(const VmapLevel& level, const OpCall& call, const BatchContext& batch) {
  RETAPE_CHECK(call.op.batching != Batching::impossible, ValueError,
               "vmap: the size of what {} gives depends on the values, so it cannot be batched. "
               "Indexing by a batched mask uses it too. Keep the shape, with where or masked_fill",
               call.op.name);
  // A rule would draw other numbers for each sample.
  const bool repeats_draws = call.op.random && level.randomness() == func::Randomness::same;
  const bool may_be_raw = call.op.batch && is_custom(call.op);
  detail::SmallVector<int64_t, 4> holders;
  for (int64_t i = 0; may_be_raw && i < batch.input_count(); ++i) {
    holders.push_back(holders_of_node(batch.input(i)));
  }
  if (std::optional<TensorList> results = repeats_draws ? std::nullopt : by_rule(call, batch)) {
    if (!may_be_raw || !has_lost_derivatives(batch, *results, holders)) return std::move(*results);
  }
  return in_a_loop(level, call, batch);
}

}  // namespace retape::transforms
