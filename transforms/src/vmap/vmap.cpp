#include <algorithm>

#include "retape/core/layout.h"
#include "retape/func/detail/flat.h"
#include "retape/tensor.h"
#include "vmap/batching.h"
#include "vmap/crossing.h"
#include "vmap/vmap_level.h"

namespace retape {
namespace {

using detail::Tensors;
using transforms::VmapLevel;

/// A call of vmap, for which some inputs have the samples along dim 0.
struct MappedCall {
  /// The results have the samples along dim 0, unless their out_dim is absent.
  Tensors run(const Tensors& inputs, int64_t size, bool repeats_draws = false) const {
    VmapLevel level(size, randomness);
    level.repeats_draws = repeats_draws;
    Tensors arguments = inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (in_dims[i]) arguments[i] = call(transforms::Enter{{level.serial()}, true}, inputs[i]);
    }
    // The function may change its handles, as with unsqueeze_.
    std::vector<detail::Ref<detail::Storage>> storages;
    for (size_t i = 0; i < inputs.size(); ++i) {
      storages.push_back(in_dims[i] ? arguments[i].impl().storage : detail::Ref<detail::Storage>());
    }
    Tensors results = function(arguments);

    const transforms::SeenFrom around(level.outer());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!in_dims[i] || storages[i]->version() == 0) continue;
      // The function has written to an argument whose layout had to be copied.
      const Tensor& samples = storages[i]->annex()->samples;
      if (!samples.is_same(inputs[i])) inputs[i].copy_(samples);
    }
    for (size_t k = 0; k < results.size(); ++k) results[k] = with_samples(level, results[k], k);
    return results;
  }

  Tensor with_samples(const VmapLevel& level, const Tensor& result, size_t k) const {
    if (!result.defined()) return result;
    if (level.batches(result)) {
      RETAPE_CHECK(out_dim(k), ValueError,
                   "vmap: result {} differs between samples, so it needs a dim in out_dims", k);
      return level.samples_of(result);
    }
    Shape shape = result.shape();
    shape.insert(0, level.size());
    return out_dim(k) ? result.expand(shape) : result;
  }

  Tensors run_in_chunks(const Tensors& inputs, int64_t size, int64_t chunk_size) const {
    const bool repeats_draws = randomness == func::Randomness::same;
    const GeneratorState start = repeats_draws ? transforms::generator_state() : GeneratorState();
    std::vector<Tensors> columns;
    for (int64_t first = 0, count = 0; first < size; first += count) {
      count = std::min(chunk_size, size - first);
      Tensors chunk = inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (in_dims[i]) chunk[i] = inputs[i].narrow(0, first, count);
      }
      if (repeats_draws && transforms::generator_state() != start)
        default_generator().set_state(start);
      const Tensors results = run(chunk, count, repeats_draws);
      if (first == 0) columns.resize(results.size());
      RETAPE_CHECK(results.size() == columns.size(), ValueError,
                   "vmap: the function gave {} results for one chunk and {} for another",
                   columns.size(), results.size());
      for (size_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
    }
    Tensors joined;
    for (const Tensors& column : columns) {
      joined.push_back(column[0].defined() && out_dim(joined.size()) ? cat(column) : column[0]);
    }
    return joined;
  }

  /// One sample of zeros stands in, to learn the shapes of the results.
  Tensors run_without_samples(Tensors inputs) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (in_dims[i]) inputs[i] = inputs[i].sum(0, {.keepdim = true}).to(inputs[i].dtype());
    }
    Tensors results = run(inputs, 1);
    for (size_t k = 0; k < results.size(); ++k) {
      if (results[k].defined() && out_dim(k)) results[k] = results[k].narrow(0, 0, 0);
    }
    return results;
  }

  detail::ListFunction function;
  const std::vector<std::optional<int64_t>>& in_dims;
  FunctionRef<std::optional<int64_t>(size_t)> out_dim;
  func::Randomness randomness;
};

}  // namespace

Tensors detail::vmap(ListFunction function, Tensors inputs,
                     const std::vector<std::optional<int64_t>>& in_dims,
                     FunctionRef<std::optional<int64_t>(size_t)> out_dim,
                     func::Randomness randomness, std::optional<int64_t> chunk_size) {
  RETAPE_CHECK(chunk_size.value_or(1) > 0, ValueError, "vmap: chunk_size must be positive, got {}",
               *chunk_size);
  RETAPE_CHECK(in_dims.size() == inputs.size(), ValueError, "vmap: {} in_dims for {} tensors",
               in_dims.size(), inputs.size());
  std::vector<std::optional<int64_t>> dims = in_dims;
  std::optional<int64_t> size;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& x = inputs[i];
    if (!x.defined()) dims[i].reset();
    if (!dims[i]) continue;
    RETAPE_CHECK(*dims[i] >= -x.dim() && *dims[i] < x.dim(), ValueError,
                 "vmap: tensor {} of the arguments has shape {}, so it has no dim {} to map over; "
                 "give it no dim in in_dims if all samples share it",
                 i, x.shape(), *dims[i]);
    if (*dims[i] != 0) x = x.movedim(*dims[i], 0);
    RETAPE_CHECK(size.value_or(x.size(0)) == x.size(0), ValueError,
                 "vmap: tensor {} of the arguments has {} samples, but an earlier one has {}; give "
                 "it no dim in in_dims if all samples share it",
                 i, x.size(0), *size);
    size = x.size(0);
  }
  RETAPE_CHECK(size, ValueError,
               "vmap: at least one argument must be a tensor with a dim to map over");

  const MappedCall mapped{function, dims, out_dim, randomness};
  Tensors results = *size == 0 ? mapped.run_without_samples(inputs)
                    : chunk_size.value_or(*size) < *size
                        ? mapped.run_in_chunks(inputs, *size, *chunk_size)
                        : mapped.run(inputs, *size);
  for (size_t k = 0; k < results.size(); ++k) {
    const int64_t dim = results[k].defined() ? out_dim(k).value_or(0) : 0;
    if (dim != 0)
      results[k] = results[k].movedim(0, wrap_dim("vmap: out_dims", dim, results[k].dim()));
  }
  return results;
}

}  // namespace retape
