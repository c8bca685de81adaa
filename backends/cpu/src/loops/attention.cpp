// A tile holds the scores transposed: a row for each key, and a lane for each query. The softmax
// then needs no work across lanes, and keys and values are used where they lie.

#include "loops/attention.h"

#include "loops/attention_masks.h"
#include "loops/simd/math.h"
#include "loops/simd/square.h"
#include "loops/simd/tiles.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// exp(x) for x up to about zero. Weights too small to matter become zero, since their products
/// would be subnormal and slow.
[[gnu::always_inline, gnu::flatten]] inline Floats weight_of(Floats x) {
  const ExpParts parts(x);
  const Floats power = ExpParts::two_to(parts.power);
  return where(x < -64, 0, power * parts.fraction + power);
}
Doubles weight_of(Doubles x) { return exp(x); }

template <class T>
class QueryBlock {
 public:
  QueryBlock(const AttentionHead<T>& head, int64_t first, T* scratch)
      : head_(head),
        pitch_(head.query_block),
        first_(first),
        count_(smaller(head.query_block, head.queries - first)),
        lanes_((count_ + V::lanes - 1) / V::lanes * V::lanes),
        visible_keys_(head.is_causal ? smaller(head.keys, first + count_) : head.keys),
        queries_(scratch) {
    pack(queries_, own(head.query), head.features, head.scale);
  }

  void forward() const {
    const int64_t pitch = pitch_;
    alignas(V) Line row_max;
    alignas(V) Line total;
    alignas(V) Line rescale;
    alignas(V) Tile weights;
    alignas(V) Tile kept;
    for (int64_t i = 0; i < lanes_; i += V::lanes) {
      V(minus_infinity).store(row_max + i);
      V(0).store(total + i);
    }
    const StridedRows<T> output = own(head_.output);
    for (int64_t key = 0; key < visible_keys_; key += key_block) {
      const int64_t keys = smaller(key_block, visible_keys_ - key);
      score(weights, key, keys);
      for (int64_t i = 0; i < lanes_; i += V::lanes) {
        const V before = V::load(row_max + i);
        const V after = largest(weights + i, keys, before);
        const V shift = as_shift(after);
        const V correction = weight_of(before - shift);
        V sum = 0;
        for (T* cell = weights + i; cell < weights + keys * pitch; cell += pitch) {
          const V weight = weight_of(V::load(cell) - shift);
          weight.store(cell);
          sum = sum + weight;
        }
        after.store(row_max + i);
        correction.store(rescale + i);
        (V::load(total + i) * correction + sum).store(total + i);
      }
      if (drops()) {
        place(key, keys).draw_dropout(kept);
        for_each_cell(keys, [&](int64_t at, int64_t /*query*/) {
          (V::load(weights + at) * V::load(kept + at)).store(weights + at);
        });
      }
      if (key > 0) scale_rows(output, rescale);
      sum_over_keys(output, weights, from(head_.value, key), keys, head_.value_features, key > 0);
    }
    for_each_vector<V>(count_, [&](int64_t i, auto... rest) {
      const V sum = V::load(total + i);
      as_shift(V::load(row_max + i)).store(head_.shifts + first_ + i, rest...);
      where(sum == 0, 0, 1 / sum).store(head_.factors + first_ + i, rest...);
    });
    scale_rows(output, head_.factors + first_);
  }

  void backward(const AttentionHeadGrads<T>& grads) const {
    const int64_t pitch = pitch_;
    const StridedRows<T> grad = own(grads.output);
    T* const packed_grad = queries_ + head_.features * pitch;
    pack(packed_grad, grad, head_.value_features, 1);
    // For each query, the sum over the keys of weight times weight gradient, which the softmax's
    // backward subtracts. It equals the dot product of the output and its gradient, which gives it
    // before all the keys have been visited.
    alignas(V) Line delta = {};
    const bool is_one_tile = visible_keys_ <= key_block;
    if (!is_one_tile) {
      for_each_column(own(head_.output), head_.value_features, [&](int64_t column, int64_t i, V v) {
        const V g = V::load(packed_grad + column * pitch + i);
        (V::load(delta + i) + v * g).store(delta + i);
      });
    }
    alignas(V) Tile weights;
    alignas(V) Tile score_grads;
    alignas(V) Tile spare;
    const bool dropping = drops();
    const bool keeps_unscaled = grads.mask.first != nullptr;
    T* const kept = dropping ? spare : weights;
    for (int64_t key = 0; key < visible_keys_; key += key_block) {
      const int64_t keys = smaller(key_block, visible_keys_ - key);
      score(weights, key, keys);
      multiply(score_grads, from(head_.value, key), packed_grad, keys, head_.value_features);
      if (dropping) place(key, keys).draw_dropout(kept);
      for_each_vector<V>(count_, [&](int64_t i, auto... rest) {
        const V shift = V::load(head_.shifts + first_ + i, rest...);
        const V factor = V::load(head_.factors + first_ + i, rest...);
        V sum = 0;
        for (int64_t at = i; at < keys * pitch; at += pitch) {
          const V weight = weight_of(V::load(weights + at) - shift) * factor;
          weight.store(weights + at);
          if (dropping) {
            const V keep = V::load(kept + at);
            (keep * weight).store(kept + at);
            (keep * V::load(score_grads + at)).store(score_grads + at);
          }
          sum = sum + weight * V::load(score_grads + at);
        }
        if (is_one_tile) sum.store(delta + i);
      });
      add_over_queries(from(grads.value, key), kept, grad, keys, head_.value_features);
      const V scale = head_.scale;
      for_each_cell(keys, [&](int64_t at, int64_t i) {
        const V score_grad =
            V::load(weights + at) * (V::load(score_grads + at) - V::load(delta + i));
        (score_grad * scale).store(score_grads + at);
        if (keeps_unscaled) score_grad.store(spare + at);
      });
      if (keeps_unscaled) place(key, keys).add_to(grads.mask, spare);
      add_over_queries(from(grads.key, key), score_grads, own(head_.query), keys, head_.features);
      sum_over_keys(own(grads.query), score_grads, from(head_.key, key), keys, head_.features,
                    key > 0);
    }
  }

 private:
  using V = Vec<T>;
  using Rows = StridedRows<T>;
  using Line = T[large_query_block];
  using Tile = T[key_block * large_query_block];

  static Rows from(Rows rows, int64_t row) { return {rows.first + row * rows.stride, rows.stride}; }
  Rows own(Rows rows) const { return from(rows, first_); }
  bool drops() const { return head_.dropout.p > 0; }

  /// The shift is the row's maximum, or 0 while that is still minus infinity, since subtracting
  /// infinity from itself would give NaN.
  static V as_shift(V row_max) { return where(row_max == minus_infinity, 0, row_max); }

  V largest(const T* column, int64_t keys, V row_max) const {
    const auto larger = [](V a, V b) { return where(b > a, b, a); };
    V other = larger(row_max, V::load(column + (keys - 1) * pitch_));
    for (int64_t j = 0; j + 1 < keys; j += 2) {
      row_max = larger(row_max, V::load(column + j * pitch_));
      other = larger(other, V::load(column + (j + 1) * pitch_));
    }
    return larger(row_max, other);
  }

  template <class Body>
  void for_each_cell(int64_t keys, const Body& body) const {
    const int64_t pitch = pitch_;
    for (int64_t i = 0; i < lanes_; i += V::lanes) {
      for (int64_t at = i; at < keys * pitch; at += pitch) body(at, i);
    }
  }

  // ---- The three kinds of product

  static StridedRows<const T> read(Rows rows) { return {rows.first, rows.stride}; }

  void multiply(T* tile, Rows by_key, const T* packed, int64_t keys, int64_t depth) const {
    const Rows out{tile, pitch_};
    TileProduct<T>{out, by_key.first, by_key.stride, 1, {packed, pitch_}, keys, lanes_, depth}
        .run();
  }
  void sum_over_keys(Rows out, const T* tile, Rows by_key, int64_t keys, int64_t width,
                     bool adds) const {
    const StridedRows<const T> addend = read(adds ? out : Rows());
    TileProduct<T>{out, tile, 1, pitch_, read(by_key), count_, width, keys, addend}.run();
  }
  void add_over_queries(Rows out, const T* tile, Rows by_query, int64_t keys, int64_t width) const {
    TileProduct<T>{out, tile, pitch_, 1, read(by_query), keys, width, count_, read(out)}.run();
  }

  /// Calls `visit(column, first query, vector)` on the transpose of the block's rows.
  template <class Visit>
  [[gnu::noinline]] void for_each_column(Rows rows, int64_t width, const Visit& visit) const {
    const auto load = [&](int64_t row, int64_t column, auto... rest) {
      return V::load(rows.first + row * rows.stride + column, rest...);
    };
    const auto store = [&](int64_t column, int64_t i, V v, auto... /*rest*/) {
      visit(column, i, v);
    };
    for_each_transposed<V>(count_, width, load, store);
  }

  void pack(T* packed, Rows rows, int64_t width, T factor) const {
    for_each_column(rows, width, [=, pitch = pitch_](int64_t column, int64_t i, V v) {
      (v * factor).store(packed + column * pitch + i);
    });
  }

  void scale_rows(Rows rows, const T* factors) const {
    const int64_t width = head_.value_features;
    for (int64_t row = 0; row < count_; ++row) {
      T* line = from(rows, row).first;
      const V factor = factors[row];
      for_each_vector<V>(width, [&](int64_t i, auto... rest) {
        (V::load(line + i, rest...) * factor).store(line + i, rest...);
      });
    }
  }

  [[gnu::noinline]] void score(T* tile, int64_t key, int64_t keys) const {
    multiply(tile, from(head_.key, key), queries_, keys, head_.features);
    place(key, keys).mask(tile);
  }

  TilePlace<T> place(int64_t key, int64_t keys) const { return {head_, first_, count_, key, keys}; }

  const AttentionHead<T>& head_;
  int64_t pitch_;  ///< between the rows of a tile
  int64_t first_;
  int64_t count_;
  int64_t lanes_;         ///< the count in whole vectors
  int64_t visible_keys_;  ///< no query of the block sees a later key
  T* queries_;            ///< scaled and transposed
};

template <class T>
void forward(const AttentionHead<T>& head, int64_t first_query, T* scratch) {
  QueryBlock<T>(head, first_query, scratch).forward();
}

template <class T>
void backward(const AttentionHead<T>& head, const AttentionHeadGrads<T>& grads, int64_t first_query,
              T* scratch) {
  QueryBlock<T>(head, first_query, scratch).backward(grads);
}

template <class T>
void copy_rows(StridedRows<T> to, StridedRows<T> from, int64_t count, int64_t length) {
  for (; count > 0; --count, to.first += to.stride, from.first += from.stride) {
    for_each_vector<Vec<T>>(length, [&](int64_t i, auto... rest) {
      Vec<T>::load(from.first + i, rest...).store(to.first + i, rest...);
    });
  }
}

template <class T>
constexpr AttentionLoops<T> attention_loops = {forward<T>, backward<T>, copy_rows<T>};

}  // namespace

void add_attention_loops(VectorLoops& loops) {
  loops.floats.attention = &attention_loops<float>;
  loops.doubles.attention = &attention_loops<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
