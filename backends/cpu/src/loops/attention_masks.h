#pragma once

#include "loops/attention.h"
#include "loops/simd/square.h"
#include "retape/core/philox.h"

namespace retape::cpu_backend::RETAPE_ISA {

inline constexpr double minus_infinity = -__builtin_inf();

/// Where a tile lies among a head's scores, and what masks and dropout do there. A tile has a row
/// for each key, with room for a whole block of queries.
template <class T>
struct TilePlace {
  using V = Vec<T>;

  const AttentionHead<T>& head;
  int64_t first_query;
  int64_t queries;
  int64_t first_key;
  int64_t keys;

  void mask(T* tile) const {
    if (head.mask.first) head.mask.is_bool ? add_mask<uint8_t>(tile) : add_mask<T>(tile);
    if (!head.is_causal) return;
    const int64_t lead = first_key - first_query;
    for (int64_t j = lead > 0 ? 0 : 1 - lead; j < keys; ++j) {
      for (int64_t i = 0; i < queries && i < lead + j; i += V::lanes) {
        T* cell = tile + j * head.query_block + i;
        where(V::below(lead + j - i), minus_infinity, V::load(cell)).store(cell);
      }
    }
  }

  /// Adds the tile to a matrix with a row for each of the head's queries.
  void add_to(StridedRows<T> matrix, const T* tile) const {
    for (int64_t i = 0; i < queries; ++i) {
      T* row = matrix.first + (first_query + i) * matrix.stride + first_key;
      for (int64_t j = 0; j < keys; ++j) row[j] += tile[j * head.query_block + i];
    }
  }

  /// Fills the tile with dropout's factors. One Philox block serves a query and four keys.
  [[gnu::noinline]] void draw_dropout(T* tile) const {
    const HeadDropout<T> dropout = head.dropout;
    const int64_t pitch = head.query_block;
    const auto factor = [&](uint32_t word) {
      const auto draw = static_cast<float>(static_cast<int32_t>(word >> 8)) * 0x1p-24F;
      return draw < dropout.p ? 0 : dropout.kept_scale;
    };
    for (int64_t j = 0; j < keys; j += 4) {
      for (int64_t part = 0; part < queries; part += small_query_block) {
        const uint64_t start =
            dropout.first_block + (first_key + j) / 4 * head.queries + first_query + part;
        T* corner = tile + j * pitch + part;
#pragma omp simd
        for (int64_t i = 0; i < small_query_block; ++i) {
          const kernels::PhiloxBlock block = kernels::philox(dropout.seed, start + i);
          corner[i] = factor(block.words[0]);
          corner[pitch + i] = factor(block.words[1]);
          corner[2 * pitch + i] = factor(block.words[2]);
          corner[3 * pitch + i] = factor(block.words[3]);
        }
      }
    }
  }

 private:
  template <class Element>
  [[gnu::always_inline]] static V terms(const Element* mask, int64_t stride,
                                        int64_t count = V::lanes) {
    typename RawVector<Element, V::lanes>::Type raw = {};
    if (stride == 1 && count == V::lanes) {
      __builtin_memcpy(&raw, mask, sizeof(raw));
    } else {
      for (int64_t lane = 0; lane < count; ++lane) raw[lane] = mask[lane * stride];
    }
    if constexpr (std::is_same_v<Element, T>) {
      return raw;
    } else {
      const typename V::Mask hidden{__builtin_convertvector(raw == 0, typename V::RawInteger)};
      return where(hidden, V(minus_infinity), V(0));
    }
  }

  template <class Element>
  [[gnu::noinline]] void add_mask(T* tile) const {
    const int64_t down = head.mask.query_stride;
    const int64_t along = head.mask.key_stride;
    const Element* corner =
        static_cast<const Element*>(head.mask.first) + first_query * down + first_key * along;
    const auto add = [tile, pitch = head.query_block](int64_t j, int64_t i, V term,
                                                      auto... /*rest*/) {
      (V::load(tile + j * pitch + i) + term).store(tile + j * pitch + i);
    };
    if (down != 0) {
      const auto load = [=](int64_t i, int64_t j, auto... rest) {
        return terms(corner + i * down + j * along, along, rest...);
      };
      return for_each_transposed<V>(queries, keys, load, add);
    }
    for (int64_t j = 0; j < keys; ++j) {
      const Element element = corner[j * along];
      const V term = std::is_same_v<Element, T> ? element : element != 0 ? 0 : minus_infinity;
      for (int64_t i = 0; i < queries; i += V::lanes) add(j, i, term);
    }
  }
};

}  // namespace retape::cpu_backend::RETAPE_ISA
