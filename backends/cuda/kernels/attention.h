#pragma once

#include "attention_arguments.h"
#include "grid.h"
#include "retape/core/philox.h"

namespace retape::gpu {

/// Attention in four phases: the forward, and the gradients of the query, the key and the value.
/// Each phase computes tiles of weights from the scores, and multiplies them by rows of one
/// operand. A block of threads owns `Width` features of one tile of the result's rows. If those
/// rows are queries it loops over the keys, and the other way round. No atomics are used, so the
/// results are deterministic.
///
/// A thread has every 16th row from threadIdx.y, and every 16th column from threadIdx.x.
template <int DType, int Phase, int Width>
class Attention {
 public:
  using Arguments = AttentionArguments;

  static void run(const Arguments& a) {
    const Int64 heads = owns_queries ? a.heads : a.heads / a.group;
    const Int64 tiles = ((owns_queries ? a.queries : a.keys) + tile - 1) / tile;
    const Int64 chunks = (width_of(a) + Width - 1) / Width;
    for (Int64 item = blockIdx.x; item < a.samples * heads * tiles * chunks; item += gridDim.x) {
      const Int64 head = item / chunks / tiles;
      Attention(a, head / heads, item / chunks % tiles * tile, item % chunks * Width)
          .compute(head % heads);
    }
  }

 private:
  using Stored = Element<DType>;
  using T = Computed<DType>;
  static constexpr int side = attention_side;
  static constexpr int tile = attention_tile(sizeof(T));
  static constexpr int per_thread = tile / side;
  static constexpr bool owns_queries = Phase == forward_phase || Phase == query_grad_phase;
  static constexpr bool uses_score_grads = Phase == query_grad_phase || Phase == key_grad_phase;
  using Cells = T[per_thread][per_thread];

  // Rows have a spare element, so that a column's elements are in different banks.
  struct Shared {
    T own[tile][side + 1];
    T other[tile][side + 1];
    T weights[tile][tile + 1];
    T operand[side][Width];
  };

  static Shared& shared() {
    __shared__ Shared memory;
    return memory;
  }
  static Int64 width_of(const Arguments& a) {
    return uses_score_grads ? a.features : a.value_features;
  }
  static T minus_infinity() { return from_bits<float>(0xff800000U); }
  /// The shift is the row's maximum, or 0 while that is still minus infinity, since subtracting
  /// infinity from itself would give NaN.
  static T as_shift(T row_max) { return row_max == minus_infinity() ? 0 : row_max; }
  static int row(int i) { return i * side + threadIdx.y; }
  static int column(int j) { return j * side + threadIdx.x; }

  Attention(const Arguments& a, Int64 sample, Int64 first, Int64 first_feature)
      : a_(a), sample_(sample), first_(first), first_feature_(first_feature) {}

  template <class Cell>
  Cell& at(const Tensor4d& x, Int64 head, Int64 position, Int64 feature) const {
    return static_cast<Cell*>(x.data)[sample_ * x.strides[0] + head * x.strides[1] +
                                      position * x.strides[2] + feature * x.strides[3]];
  }

  /// An element of a tensor with a row for each query, or for each key; zero beyond its edges.
  T read(const Tensor4d& x, bool by_query, Int64 position, Int64 feature, Int64 width) const {
    if (position >= (by_query ? a_.queries : a_.keys) || feature >= width) return 0;
    return convert<T>(at<Stored>(x, by_query ? head_ : key_head_, position, feature));
  }

  void compute(Int64 result_head) {
    for (T& row_max : row_max_) row_max = minus_infinity();
    key_head_ = owns_queries ? result_head / a_.group : result_head;
    const Int64 begin = owns_queries || !a_.is_causal ? 0 : first_;
    const Int64 end = !owns_queries  ? a_.queries
                      : a_.is_causal ? smaller(a_.keys, first_ + tile)
                                     : a_.keys;
    for (Int64 member = 0; member < (owns_queries ? 1 : a_.group); ++member) {
      head_ = owns_queries ? result_head : result_head * a_.group + member;
      for (other_ = begin; other_ < end; other_ += tile) {
        weigh();
        accumulate(Phase == forward_phase      ? a_.value
                   : Phase == query_grad_phase ? a_.key
                   : Phase == key_grad_phase   ? a_.query
                                               : a_.grad);
      }
    }
    finish(result_head);
  }

  /// The dot products of this tile's pairs of rows.
  void multiply(Cells& products, const Tensor4d& by_query, const Tensor4d& by_key,
                Int64 width) const {
    Shared& s = shared();
    for (Int64 start = 0; start < width; start += side) {
      const Int64 feature = start + threadIdx.x;
#pragma unroll
      for (int i = 0; i < per_thread; ++i) {
        s.own[row(i)][threadIdx.x] =
            read(owns_queries ? by_query : by_key, owns_queries, first_ + row(i), feature, width);
        s.other[row(i)][threadIdx.x] =
            read(owns_queries ? by_key : by_query, !owns_queries, other_ + row(i), feature, width);
      }
      __syncthreads();
      for (int k = 0; k < smaller(side, width - start); ++k) {
#pragma unroll
        for (int n = 0; n < per_thread * per_thread; ++n) {
          products[n / per_thread][n % per_thread] +=
              s.own[row(n / per_thread)][k] * s.other[column(n % per_thread)][k];
        }
      }
      __syncthreads();
    }
  }

  /// Calls `body(i, j, query, key)` for those of this thread's cells in which the query sees the
  /// key.
  template <class Body>
  void for_each_cell(const Body& body) const {
#pragma unroll
    for (int n = 0; n < per_thread * per_thread; ++n) {
      const Int64 own = first_ + row(n / per_thread);
      const Int64 other = other_ + column(n % per_thread);
      const Int64 query = owns_queries ? own : other;
      const Int64 key = owns_queries ? other : own;
      if (query < a_.queries && key < a_.keys && (!a_.is_causal || key <= query)) {
        body(n / per_thread, n % per_thread, query, key);
      }
    }
  }

  T mask_term(Int64 query, Int64 key) const {
    if (!a_.mask.data) return 0;
    if (!a_.mask_is_bool) return at<T>(a_.mask, head_, query, key);
    return at<Bool>(a_.mask, head_, query, key).byte != 0 ? 0 : minus_infinity();
  }

  T dropout_factor(Int64 query, Int64 key) const {
    if (!a_.seed) return 1;
    const Int64 line = (sample_ * a_.heads + head_) * ((a_.keys + 3) / 4) + key / 4;
    const unsigned word = kernels::philox(*a_.seed, line * a_.queries + query).words[key % 4];
    return static_cast<float>(word >> 8) * 0x1p-24F < a_.dropout_p ? 0 : a_.kept_scale;
  }

  Int64 query_number(Int64 query) const {
    return (sample_ * a_.heads + head_) * a_.queries + query;
  }
  T& statistic(int which, Int64 query) const {
    return static_cast<T*>(
        a_.statistics)[which * a_.samples * a_.heads * a_.queries + query_number(query)];
  }

  /// Folds each row's values over the threads that share the row.
  template <class Combine>
  static void fold_rows(T (&values)[per_thread], const Combine& combine) {
    Shared& s = shared();
#pragma unroll
    for (int i = 0; i < per_thread; ++i) s.own[row(i)][threadIdx.x] = values[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < per_thread; ++i) {
      values[i] = s.own[row(i)][0];
      for (int k = 1; k < side; ++k) values[i] = combine(values[i], s.own[row(i)][k]);
    }
    __syncthreads();
  }

  /// Leaves this tile's weights in shared memory.
  void weigh() {
    Cells scores = {};
    multiply(scores, a_.query, a_.key, a_.features);
    for_each_cell([&](int i, int j, Int64 query, Int64 key) {
      scores[i][j] = scores[i][j] * static_cast<T>(a_.scale) + mask_term(query, key);
    });
    Cells weights = {};
    if constexpr (Phase == forward_phase) {
      extend_softmax(weights, scores);
    } else {
      differentiate(weights, scores);
    }
#pragma unroll
    for (int n = 0; n < per_thread * per_thread; ++n) {
      shared().weights[row(n / per_thread)][column(n % per_thread)] =
          weights[n / per_thread][n % per_thread];
    }
  }

  void extend_softmax(Cells& weights, const Cells& scores) {
    T row_max[per_thread];
#pragma unroll
    for (int i = 0; i < per_thread; ++i) row_max[i] = row_max_[i];
    for_each_cell(
        [&](int i, int j, Int64, Int64) { row_max[i] = ::fmax(row_max[i], scores[i][j]); });
    fold_rows(row_max, [](T x, T y) { return ::fmax(x, y); });
#pragma unroll
    for (int i = 0; i < per_thread; ++i) {
      const T correction = ::exp(row_max_[i] - as_shift(row_max[i]));
      row_max_[i] = row_max[i];
      total_[i] *= correction;
#pragma unroll
      for (T& sum : sums_[i]) sum *= correction;
    }
    for_each_cell([&](int i, int j, Int64 query, Int64 key) {
      const T weight = ::exp(scores[i][j] - as_shift(row_max[i]));
      total_[i] += weight;
      weights[i][j] = weight * dropout_factor(query, key);
    });
  }

  void differentiate(Cells& weights, const Cells& scores) const {
    Cells score_grads = {};
    if constexpr (uses_score_grads) multiply(score_grads, a_.grad, a_.value, a_.value_features);
    for_each_cell([&](int i, int j, Int64 query, Int64 key) {
      const T weight = ::exp(scores[i][j] - statistic(0, query)) * statistic(1, query);
      weights[i][j] = weight * dropout_factor(query, key);
      if constexpr (uses_score_grads) {
        const T delta = static_cast<const T*>(a_.delta)[query_number(query)];
        const T score_grad = weights[i][j] * score_grads[i][j] - weight * delta;
        weights[i][j] = score_grad * static_cast<T>(a_.scale);
        if (Phase == key_grad_phase && a_.mask_grad.data && first_feature_ == 0) {
          at<T>(a_.mask_grad, head_, query % a_.mask_grad_rows, key) += score_grad;
        }
      }
    });
  }

  void accumulate(const Tensor4d& operand) {
    Shared& s = shared();
    const Int64 count = smaller(tile, (owns_queries ? a_.keys : a_.queries) - other_);
    for (int start = 0; start < count; start += side) {
#pragma unroll
      for (int j = 0; j < Width / side; ++j) {
        s.operand[threadIdx.y][column(j)] =
            read(operand, !owns_queries, other_ + start + threadIdx.y, first_feature_ + column(j),
                 width_of(a_));
      }
      __syncthreads();
      for (int k = 0; k < smaller(side, count - start); ++k) {
#pragma unroll
        for (int n = 0; n < per_thread * Width / side; ++n) {
          sums_[n % per_thread][n / per_thread] +=
              s.weights[row(n % per_thread)][start + k] * s.operand[k][column(n / per_thread)];
        }
      }
      __syncthreads();
    }
  }

  void finish(Int64 result_head) {
    if constexpr (Phase == forward_phase) fold_rows(total_, [](T x, T y) { return x + y; });
#pragma unroll
    for (int i = 0; i < per_thread; ++i) {
      const Int64 position = first_ + row(i);
      if (position >= (owns_queries ? a_.queries : a_.keys)) continue;
      const T factor = Phase != forward_phase ? 1 : total_[i] == 0 ? 0 : 1 / total_[i];
      if (Phase == forward_phase && first_feature_ == 0 && threadIdx.x == 0) {
        statistic(0, position) = as_shift(row_max_[i]);
        statistic(1, position) = factor;
      }
#pragma unroll
      for (int j = 0; j < Width / side; ++j) {
        const Int64 feature = first_feature_ + column(j);
        if (feature >= width_of(a_)) continue;
        at<Stored>(a_.result, result_head, position, feature) =
            convert<Stored>(sums_[i][j] * factor);
      }
    }
  }

  const Arguments& a_;
  Int64 sample_;
  Int64 first_;  ///< the first row of the result
  Int64 first_feature_;
  Int64 head_ = 0;
  Int64 key_head_ = 0;
  Int64 other_ = 0;  ///< the tile's first key if the rows are queries, else its first query
  T sums_[per_thread][Width / side] = {};
  T row_max_[per_thread] = {};
  T total_[per_thread] = {};  ///< this thread's part of each row's sum of weights
};

}  // namespace retape::gpu
