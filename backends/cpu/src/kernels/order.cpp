// Kernels that compare the elements of a row.

#include <algorithm>
#include <bit>
#include <cmath>

#include "isa.h"
#include "kernels/for_each_row.h"
#include "kernels/radix_sort.h"
#include "retape/core/dtype_switch.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/reduction.h"

namespace retape::cpu_backend {
namespace {

using kernels::SortOrder;

/// Calls `body.operator()<T>()` for a dtype that is not complex.
template <class Body>
void switch_ordered(DType dtype, const Body& body) {
  switch_dtype(dtype, [&]<class T>() {
    if constexpr (!detail::ComplexNumber<T>) body.template operator()<T>();
  });
}

/// An unsigned integer that orders as the number does, with the two zeros equal and NaN on top.
/// Only its lowest sizeof(T) bytes are used.
template <class T>
uint64_t sort_key(T number) {
  constexpr uint64_t sign = uint64_t{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(number) + (std::is_signed_v<T> ? sign : 0);
  } else {
    using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                    std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
    const uint64_t bits = std::bit_cast<Bits>(number);
    const uint64_t magnitude = bits & (sign - 1);
    const uint64_t negative = (bits & sign) != 0 ? ~uint64_t{0} : 0;
    const bool is_nan = std::isnan(static_cast<detail::Widened<T>>(number));
    return is_nan ? sign | (sign - 1) : sign + ((magnitude ^ negative) - negative);
  }
}

void arg_extreme(const Tensor& positions, const Tensor& narrow_rows, bool largest) {
  const Tensor rows = kernels::direct::converted(narrow_rows, detail::widened(narrow_rows.dtype()));
  const int64_t length = rows.shape().back();
  auto* out = positions.data_ptr<int64_t>();
  switch_ordered(rows.dtype(), [&]<class T>() {
    const T* in = rows.data_ptr<T>();
    if constexpr (std::is_floating_point_v<T>) {
      const auto loop = float_loops<T>().arg_extreme;
      for_each_row(rows, 1, [&](int64_t row, int64_t start) {
        out[row] = loop(in + start, length, largest);
      });
    } else if constexpr (std::is_same_v<T, bool>) {
      const auto is_extreme = [=](const bool& flag) { return load_element(&flag) == largest; };
      for_each_row(rows, 1, [&](int64_t row, int64_t start) {
        // If no element matches, all are equal, and the modulo turns the end of the row into
        // position 0.
        const T* first = in + start;
        out[row] = (std::find_if(first, first + length, is_extreme) - first) % length;
      });
    } else if constexpr (std::is_integral_v<T>) {
      for_each_row(rows, 2, [&](int64_t row, int64_t start) {
        // Finding the value and then its place takes no branch that depends on the data.
        const T* first = in + start;
        T low = *first;
        T high = *first;
        for (int64_t i = 1; i < length; ++i) {
          low = std::min(low, first[i]);
          high = std::max(high, first[i]);
        }
        out[row] = std::find(first, first + length, largest ? high : low) - first;
      });
    }
  });
}

struct Entry {
  uint64_t key;
  int64_t position;
};

/// Sorts just enough for the positions from `begin` to `end` to hold the right entries. That takes
/// linear time if they are few.
template <class Less>
void sort_places(Entry* entries, int64_t length, int64_t begin, int64_t end, Less less) {
  // A heap of the best so far turns most entries away with one comparison.
  if (end * 64 <= length) return std::partial_sort(entries, entries + end, entries + length, less);
  std::nth_element(entries, entries + end - 1, entries + length, less);
  if (end - begin > 1) std::sort(entries, entries + end - 1, less);
}

void sort_whole_rows(const Tensor& positions, const Tensor& rows, uint64_t flip) {
  const int64_t length = rows.shape().back();
  const auto position_bits = static_cast<int>(std::bit_width<uint64_t>(length));
  auto* const out = static_cast<uint64_t*>(positions.data_ptr());
  parallel_for(rows.numel() / length, grain_for(8 * length), [&](int64_t first, int64_t last) {
    const detail::Scratch<uint64_t> spare(length);
    switch_ordered(rows.dtype(), [&]<class T>() {
      for (int64_t row = first; row < last; ++row) {
        const T* in = rows.data_ptr<T>() + row * length;
        sort_by_key(out + row * length, spare.data(), length, position_bits,
                    [=](uint64_t i) { return sort_key(load_element(in + i)) ^ flip; });
      }
    });
  });
}

void argsort(const Tensor& positions, const Tensor& rows, const SortOrder& order) {
  const int64_t length = rows.shape().back();
  const int64_t places = positions.shape().back();
  const uint64_t flip = order.descending ? ~uint64_t{0} : 0;
  if (places == length) return sort_whole_rows(positions, rows, flip);
  const auto by_key = [](const Entry& a, const Entry& b) { return a.key < b.key; };
  const auto stably = [](const Entry& a, const Entry& b) {
    return a.key < b.key || (a.key == b.key && a.position < b.position);
  };
  parallel_for(rows.numel() / length, grain_for(8 * length), [&](int64_t first, int64_t last) {
    const detail::Scratch<Entry> scratch(length);
    for (int64_t row = first; row < last; ++row) {
      Entry* entries = scratch.data();
      switch_ordered(rows.dtype(), [&]<class T>() {
        const T* in = rows.data_ptr<T>() + row * length;
        for (int64_t i = 0, n = length; i < n; ++i)
          entries[i] = {sort_key(load_element(in + i)) ^ flip, i};
      });
      if (order.stable) {
        sort_places(entries, length, order.skipped, order.skipped + places, stably);
      } else {
        sort_places(entries, length, order.skipped, order.skipped + places, by_key);
      }
      std::transform(entries + order.skipped, entries + order.skipped + places,
                     positions.data_ptr<int64_t>() + row * places,
                     [](const Entry& entry) { return entry.position; });
    }
  });
}

/// A binary search for the number of leading elements that pass `test`. It has no branches, because
/// they would be mispredicted half the time.
template <class T, class Test>
int64_t count_passing(const T* sorted, int64_t length, const Test& test) {
  int64_t low = 0;
  for (; length > 1; length -= length / 2) {
    low += -int64_t{test(sorted[low + length / 2 - 1])} & (length / 2);
  }
  return low + int64_t{test(sorted[low])};
}

template <class T>
int64_t count_below(const T* sorted, int64_t length, detail::Widened<T> value, bool or_equal) {
  using Wide = decltype(value);
  if (std::isnan(value)) {
    return or_equal ? length : count_passing(sorted, length, [](Wide x) { return !std::isnan(x); });
  }
  if (or_equal) return count_passing(sorted, length, [=](Wide x) { return x <= value; });
  return count_passing(sorted, length, [=](Wide x) { return x < value; });
}

void search_sorted(const Tensor& positions, const Tensor& rows, const Tensor& values, bool right) {
  const int64_t length = rows.shape().back();
  const int64_t per_row = values.shape().back();
  auto* out = positions.data_ptr<int64_t>();
  switch_ordered(rows.dtype(), [&]<class T>() {
    const T* sorted = rows.data_ptr<T>();
    const T* wanted = values.data_ptr<T>();
    parallel_for(values.numel(), grain_for(32), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        out[i] = count_below(sorted + i / per_row * length, length, wanted[i], right);
      }
    });
  });
}

}  // namespace

void install_order() {
  kernels::arg_extreme.set(DeviceType::cpu, arg_extreme);
  kernels::argsort.set(DeviceType::cpu, argsort);
  kernels::search_sorted.set(DeviceType::cpu, search_sorted);
}

}  // namespace retape::cpu_backend
