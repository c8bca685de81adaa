#pragma once

#include <complex>
#include <type_traits>
#include <vector>

#include "library.h"

// Linear algebra is computed by OpenBLAS, always in double-precision complex numbers: on real
// matrices, LAPACK's complex routines take the same steps as its real ones.

namespace simulator {

using Complex = std::complex<double>;

template <class T>
Complex as_complex(const T& x) {
  if constexpr (std::is_arithmetic_v<T>) {
    return x;
  } else {
    return {x.x, x.y};
  }
}

/// Takes Fortran's arguments, with numbers by value and arrays as vectors.
template <class... Arguments>
void fortran(const char* name, Arguments&&... arguments) {
  const auto address = []<class A>(const A& argument) -> const void* {
    if constexpr (std::is_pointer_v<A>) {
      return argument;
    } else if constexpr (std::is_arithmetic_v<A>) {
      return &argument;
    } else {
      return argument.data();
    }
  };
  // The length of each letter follows the arguments. None has more than four.
  using Function = void(decltype(address(arguments))..., size_t, size_t, size_t, size_t);
  reinterpret_cast<Function*>(find_real(OPENBLAS_LIBRARY, name))(address(arguments)..., 1, 1, 1, 1);
}

/// A matrix on a card, stored by columns. T is a real type or one of CUDA's complex ones.
template <class T>
class CardMatrix {
 public:
  CardMatrix(const T* data, int rows, int columns, int leading, const char* who)
      : data_(const_cast<T*>(data)), layout_{{columns, rows}, {leading, 1}}, access_{who} {
    if (!data || !is_aligned(data, sizeof(T))) die("%s was given the address %p", who, address());
    if (layout_.extent() > INT32_MAX) die("%s counts a matrix's elements in 32 bits", who);
  }

  /// The one at this place in a batch that starts here.
  CardMatrix operator[](int64_t number) const {
    CardMatrix other = *this;
    other.data_ += number * layout_.sizes[0] * layout_.strides[0];
    return other;
  }

  std::vector<Complex> read() const {
    std::vector<Complex> values;
    for (const T& x : access_.read<T>(data_, layout_)) values.push_back(as_complex(x));
    return values;
  }

  template <class Number>
  void write(const std::vector<Number>& values) const {
    std::vector<T> stored(layout_.count());
    for (size_t i = 0; i < stored.size(); ++i) {
      if constexpr (std::is_arithmetic_v<T>) {
        stored[i] = std::real(values[i]);
      } else {
        stored[i].x = std::real(values[i]);
        stored[i].y = std::imag(values[i]);
      }
    }
    access_.write<T>(data_, layout_, stored);
  }

  /// Overwrites it, as a routine may, so that a caller that still reads it gets wrong values.
  void poison() const { access_.scribble(data_, layout_.extent() * sizeof(T)); }

 private:
  void* address() const { return data_; }

  T* data_;
  Layout layout_;
  Access access_;
};

}  // namespace simulator
