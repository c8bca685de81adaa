#include "retape/kernels/attention.h"

#include <algorithm>

#include "isa.h"
#include "kernels/walk.h"
#include "kernels/widen.h"
#include "loops/attention.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"
#include "retape/kernels/direct.h"

namespace retape::cpu_backend {
namespace {

using kernels::AttentionSettings;
using kernels::AttentionTensors;

template <class T>
StridedRows<T> rows_of(const Tensor& x, int64_t sample, int64_t head) {
  const Strides& strides = x.stride();
  return {x.data_ptr<T>() + sample * strides[0] + head * strides[1], strides[2]};
}

/// The sizes of one attention call. Heads are numbered consecutively across the whole batch.
struct Problem {
  const AttentionTensors& tensors;
  const Tensor& statistics;
  const AttentionSettings& settings;
  int64_t heads = tensors.query.size(1);
  int64_t all_heads = tensors.query.size(0) * heads;
  int64_t group = heads / tensors.key.size(1);  ///< how many heads share a key and a value
  int64_t queries = tensors.query.size(2);
  int64_t keys = tensors.key.size(2);
  int64_t features = tensors.key.size(3);
  int64_t value_features = tensors.value.size(3);
  /// A large block of queries reads the keys fewer times. A small one wastes less work on the
  /// masked side of a causal diagonal.
  int64_t query_block =
      queries >= 256 && features + value_features >= 128 ? large_query_block : small_query_block;
  int64_t blocks = (queries + query_block - 1) / query_block;

  /// The work for one block of queries, in the unit of parallel_grain. Eight multiply-adds of a
  /// matrix product take about as long as one element of a pointwise addition.
  int64_t block_cost() const {
    return std::min(queries, query_block) * keys * (features + value_features) / 8;
  }

  HeadMask mask_of(int64_t sample, int64_t head) const {
    const Tensor& mask = tensors.mask;
    if (!mask.defined()) return {};
    const Strides& strides = mask.stride();
    const int64_t offset = (sample * strides[0] + head * strides[1]) * mask.element_size();
    return {static_cast<const std::byte*>(mask.data_ptr()) + offset, mask.dtype() == bool_,
            strides[2], strides[3]};
  }
};

/// A thread's view of the head that it is working on.
template <class T>
class Worker {
 public:
  explicit Worker(const Problem& problem)
      : problem_(problem),
        packs_(problem.blocks * problem.group > 2),
        scratch_((problem.query_block + (packs_ ? problem.keys : 0)) *
                 (problem.features + problem.value_features)) {}

  T* scratch() const { return scratch_.data(); }

  const AttentionHead<T>& head(int64_t number) {
    if (number == number_) return head_;
    const Problem& p = problem_;
    const int64_t sample = number / p.heads;
    const int64_t own = number % p.heads;
    if (number_ < 0 || number / p.group != number_ / p.group) {
      T* buffer = scratch() + p.query_block * (p.features + p.value_features);
      head_.key = read(p.tensors.key, sample, own / p.group, buffer);
      head_.value = read(p.tensors.value, sample, own / p.group, buffer);
    }
    number_ = number;
    T* shifts = p.statistics.data_ptr<T>() + number * p.queries;
    const Tensor& seed = p.settings.seed;
    head_ = {.query_block = p.query_block,
             .queries = p.queries,
             .keys = p.keys,
             .features = p.features,
             .value_features = p.value_features,
             .query = rows_of<T>(p.tensors.query, sample, own),
             .key = head_.key,
             .value = head_.value,
             .output = rows_of<T>(p.tensors.output, sample, own),
             .mask = p.mask_of(sample, own),
             .shifts = shifts,
             .factors = shifts + p.all_heads * p.queries,
             .scale = static_cast<T>(p.settings.scale),
             .is_causal = p.settings.is_causal,
             .dropout = {static_cast<float>(p.settings.dropout_p),
                         static_cast<T>(p.settings.kept_scale()),
                         seed.defined() ? static_cast<uint64_t>(*seed.data_ptr<int64_t>()) : 0,
                         static_cast<uint64_t>(number * ((p.keys + 3) / 4) * p.queries)}};
    return head_;
  }

 private:
  /// Rows that lie far apart compete for a few of the cache's sets, so they are packed if they will
  /// be read often.
  StridedRows<T> read(const Tensor& x, int64_t sample, int64_t head, T*& buffer) const {
    const StridedRows<T> rows = rows_of<T>(x, sample, head);
    const int64_t length = x.size(3);
    if (!packs_ || rows.stride <= length) return rows;
    const StridedRows<T> packed{buffer, length};
    float_loops<T>().attention->copy_rows(packed, rows, problem_.keys, length);
    buffer += problem_.keys * length;
    return packed;
  }

  const Problem& problem_;
  bool packs_;
  detail::Scratch<T> scratch_;
  AttentionHead<T> head_ = {};
  int64_t number_ = -1;
};

template <class T>
void forward(const Problem& p) {
  parallel_for(p.all_heads * p.blocks, grain_for(p.block_cost()), [&](int64_t begin, int64_t end) {
    Worker<T> worker(p);
    for (int64_t item = begin; item < end; ++item) {
      // Early and late blocks alternate, since under a causal mask the late ones take longer.
      const int64_t turn = item % p.blocks;
      const int64_t block = turn % 2 == 0 ? turn / 2 : p.blocks - 1 - turn / 2;
      float_loops<T>().attention->forward(worker.head(item / p.blocks), block * p.query_block,
                                          worker.scratch());
    }
  });
}

/// Threads share out the key/value heads. If there are too few of those, each head's query blocks
/// are also divided among several pieces, whose key and value gradients are summed afterwards.
template <class T>
void backward(const Problem& p, const AttentionTensors& grads) {
  const int64_t items = p.all_heads / p.group;
  const bool sums_mask = grads.mask.defined() && grads.mask.size(2) == 1;
  const int64_t pieces = sums_mask ? 1 : std::max<int64_t>(std::min(8 / items, p.blocks / 4), 1);
  const auto in_pieces = [&](const Tensor& grad) {
    if (pieces == 1) return grad;
    return detail::make_empty({grad.size(0), grad.size(1) * pieces, p.keys, grad.size(3)},
                              grad.dtype(), grad.device());
  };
  const Tensor key_grad = in_pieces(grads.key);
  const Tensor value_grad = in_pieces(grads.value);
  const AttentionLoops<T>& loops = *float_loops<T>().attention;

  const int64_t cost = 2 * p.block_cost() * p.blocks * p.group / pieces;
  parallel_for(items * pieces, grain_for(cost), [&](int64_t begin, int64_t end) {
    Worker<T> worker(p);
    const int64_t size = p.keys * (p.features + p.value_features);
    const detail::Scratch<T> sums(size);
    AttentionHeadGrads<T> own{};
    own.key = {sums.data(), p.features};
    own.value = {&sums[p.keys * p.features], p.value_features};
    for (int64_t i = begin; i < end; ++i) {
      std::fill_n(sums.data(), size, 0);
      const int64_t first = i / pieces * p.group;
      const int64_t sample = first / p.heads;
      for (int64_t number = first; number < first + p.group; ++number) {
        own.query = rows_of<T>(grads.query, sample, number % p.heads);
        own.output = rows_of<T>(grads.output, sample, number % p.heads);
        if (grads.mask.defined()) own.mask = rows_of<T>(grads.mask, sample, number % p.heads);
        if (sums_mask) own.mask.stride = 0;
        for (int64_t block = i % pieces; block < p.blocks; block += pieces) {
          loops.backward(worker.head(number), own, block * p.query_block, worker.scratch());
        }
      }
      const int64_t slot = i % key_grad.size(1);
      loops.copy_rows(rows_of<T>(key_grad, sample, slot), own.key, p.keys, p.features);
      loops.copy_rows(rows_of<T>(value_grad, sample, slot), own.value, p.keys, p.value_features);
    }
  });
  if (pieces == 1) return;
  const auto sum_pieces = [&](const Tensor& grad, const Tensor& parts) {
    Shape shape = grad.shape();
    shape.insert(2, pieces);
    const Tensor totals = kernels::direct::sum(kernels::direct::view(parts, shape), 2);
    kernels::direct::copy(grad, kernels::direct::view(totals, grad.shape()));
  };
  sum_pieces(grads.key, key_grad);
  sum_pieces(grads.value, value_grad);
}

/// Converts 16-bit floats to contiguous float32. `converted` would keep the source's order of dims,
/// in which the features may not be innermost.
Tensor wide_rows(const Tensor& x) {
  return is_narrow(x) ? kernels::direct::copy(detail::make_empty(x.shape(), float32, x.device()), x)
                      : x;
}

AttentionTensors wide_operands(const AttentionTensors& t) {
  return {wide_rows(t.query), wide_rows(t.key), wide_rows(t.value), t.mask, wide_result(t.output)};
}

void attention(const AttentionTensors& tensors, const Tensor& statistics,
               const AttentionSettings& settings) {
  const AttentionTensors wide = wide_operands(tensors);
  switch_float(wide.query.dtype(), [&]<class T>() { forward<T>({wide, statistics, settings}); });
  write_back(tensors.output, wide.output);
}

void attention_backward(const AttentionTensors& grads, const AttentionTensors& tensors,
                        const Tensor& statistics, const AttentionSettings& settings) {
  const AttentionTensors wide = wide_operands(tensors);
  const AttentionTensors wide_grads{wide_result(grads.query), wide_result(grads.key),
                                    wide_result(grads.value), grads.mask, wide_rows(grads.output)};
  // The gradient of the scores subtracts a term that comes from the output, and an output rounded
  // to 16 bits would lose most digits of that difference. So the output is computed again in
  // float32.
  if (is_narrow(tensors.output) && tensors.key.size(2) > key_block) {
    forward<float>({wide, detail::make_like(statistics, float32), settings});
  }
  switch_float(wide.query.dtype(),
               [&]<class T>() { backward<T>({wide, statistics, settings}, wide_grads); });
  write_back(grads.query, wide_grads.query);
  write_back(grads.key, wide_grads.key);
  write_back(grads.value, wide_grads.value);
}

}  // namespace

void install_attention() {
  kernels::attention.set(DeviceType::cpu, attention);
  kernels::attention_backward.set(DeviceType::cpu, attention_backward);
}

}  // namespace retape::cpu_backend
