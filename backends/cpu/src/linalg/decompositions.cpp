// QR, the eigendecompositions and the SVD.

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "isa.h"
#include "linalg/batch.h"
#include "linalg/lapack.h"
#include "linalg/tiny.h"
#include "loops/jacobi.h"
#include "retape/core/make.h"
#include "retape/core/memory.h"
#include "retape/core/promotion.h"
#include "retape/kernels/direct.h"

namespace retape::cpu_backend {
namespace {

using detail::Scratch;
using kernels::Failure;

/// Beyond this, the length of LAPACK's working memory overflows its integers.
constexpr int64_t longest_spectrum = 20000;

/// Asks a LAPACK routine for its workspace size. `run(work, length)` calls the routine, which for a
/// length of -1 only writes the size that it wants to `work`.
template <class T, class Run>
int work_length(const Run& run) {
  T answer = 1;
  run(&answer, -1);
  // The size comes back as a floating-point number, which may have been rounded down.
  return as_int(std::llround(static_cast<double>(std::real(answer)) * (1 + 0x1p-22)));
}

/// `body(lapack, begin, end)` decomposes a range of the matrices.
template <class T, class Body>
void share_out(const Batch<T>& a, const Body& body) {
  blas::load();
  constexpr double cost_of_call = 1000;
  const double work = 4.0 * static_cast<double>(a.size()) * std::min(a.rows, a.columns);
  parallel_for(a.count, grain_for(work + cost_of_call),
               [&](int64_t begin, int64_t end) { body(Lapack<T>(), begin, end); });
}

/// Matrices are checked first, because on an infinity or NaN LAPACK prints a message or iterates
/// for a long time.
template <class T>
bool are_finite(const T* first, int64_t count) {
  return std::all_of(first, first + count, [](T x) {
    return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
  });
}

void check_spectrum(const char* op, int64_t count) {
  RETAPE_CHECK(count <= longest_spectrum, ShapeError, "{}: LAPACK finds at most {} values, not {}",
               op, longest_spectrum, count);
}

template <class T>
void qr(const Batch<T>& a, const Batch<T>& q) {
  const int m = as_int(a.rows);
  const int n = as_int(a.columns);
  const int k = std::min(m, n);
  share_out(a, [&](const Lapack<T>& lapack, int64_t i, int64_t end) {
    const Scratch<T> scales(k);
    const auto reflect = [&](T* work, int length) {
      lapack(Fortran::geqrf, m, n, a[i], m, scales.data(), work, length);
    };
    const auto form_q = [&](T* work, int length) {
      lapack(Fortran::orgqr, m, as_int(q.columns), k, q[i], m, scales.data(), work, length);
    };
    const int length = std::max(work_length<T>(reflect), q.first ? work_length<T>(form_q) : 0);
    const Scratch<T> work(length);
    for (; i < end; ++i) {
      reflect(work.data(), length);
      if (!q.first) continue;
      std::copy_n(a[i], a.rows * k, q[i]);
      form_q(work.data(), length);
    }
  });
}

template <class T>
Failure eigh(const Batch<T>& a, Real<T>* values, bool wants_vectors) {
  check_spectrum("eigh", a.rows);
  const int n = as_int(a.rows);
  const char job = wants_vectors ? 'V' : 'N';
  const int integer_count = 3 + 5 * n;
  const int real_count = detail::ComplexNumber<T> ? 1 + 5 * n + (wants_vectors ? 2 * n * n : 0) : 1;
  FirstFailure failure;
  share_out(a, [&](const Lapack<T>& lapack, int64_t i, int64_t end) {
    const Scratch<int> integers(integer_count);
    const Scratch<Real<T>> reals(real_count);
    const auto run = [&](T* work, int length) {
      const auto with = [&](auto... more) {
        return lapack(Fortran::syevd, job, 'L', n, a[i], n, values + i * n, work, length, more...,
                      integers.data(), integer_count);
      };
      return detail::ComplexNumber<T> ? with(reals.data(), real_count) : with();
    };
    const int length = work_length<T>(run);
    const Scratch<T> work(length);
    for (; i < end; ++i) {
      bool is_finite = true;
      for (int64_t j = 0; j < n; ++j) is_finite = is_finite && are_finite(a[i] + j * n + j, n - j);
      failure.note(i, is_finite && run(work.data(), length) == 0 ? 0 : 1);
    }
  });
  return failure.get();
}

template <class T>
Failure svd(const Batch<T>& a, const Batch<T>& u, Real<T>* values, const Batch<T>& vh) {
  check_spectrum("svd", a.columns);
  const int m = as_int(a.rows);
  const int n = as_int(a.columns);
  const char job = !u.first ? 'N' : (u.columns == n ? 'S' : 'A');
  const int64_t reals_per_column = u.first ? std::max(5 * a.columns + 7, 2 * (a.rows + n) + 1) : 7;
  FirstFailure failure;
  share_out(a, [&](const Lapack<T>& lapack, int64_t i, int64_t end) {
    const Scratch<int> integers(8 * a.columns);
    const Scratch<Real<T>> reals(detail::ComplexNumber<T> ? reals_per_column * n : 1);
    // OpenBLAS 0.3.21's complex gemv reads one element past its vector, which here may be the row
    // of a matrix. So complex matrices are decomposed in copies that have a column to spare.
    constexpr bool copies = detail::ComplexNumber<T>;
    const Scratch<T> spare_a(copies ? a.size() + m : 1);
    const Scratch<T> spare_vh(copies ? vh.size() + n : 1);
    const auto run = [&](T* work, int length) {
      const auto with = [&](auto... more) {
        return lapack(Fortran::gesdd, job, m, n, copies ? spare_a.data() : a[i], m, values + i * n,
                      u[i], m, copies ? spare_vh.data() : vh[i], n, work, length, more...,
                      integers.data());
      };
      return detail::ComplexNumber<T> ? with(reals.data()) : with();
    };
    const int length = work_length<T>(run);
    const Scratch<T> work(int64_t{length} + m);
    for (; i < end; ++i) {
      if (copies) std::copy_n(a[i], a.size(), spare_a.data());
      failure.note(i, are_finite(a[i], a.size()) && run(work.data(), length) == 0 ? 0 : 1);
      if (copies) std::copy_n(spare_vh.data(), vh.size(), vh[i]);
    }
  });
  return failure.get();
}

template <class T>
Failure eig(const Batch<T>& a, std::complex<Real<T>>* values, const Batch<T>& vectors) {
  check_spectrum("eig", a.rows);
  const int n = as_int(a.rows);
  const char job = vectors.first ? 'V' : 'N';
  FirstFailure failure;
  share_out(a, [&](const Lapack<T>& lapack, int64_t i, int64_t end) {
    // The real routine returns the values' two parts here, and the complex one works here.
    const Scratch<Real<T>> parts(2 * a.rows);
    Real<T>* const reals = parts.data();
    const auto run = [&](T* work, int length) {
      T* const right = vectors.first ? vectors[i] : work;
      if constexpr (detail::ComplexNumber<T>) {
        return lapack(Fortran::geev, 'N', job, n, a[i], n, values + i * n, work, 1, right, n, work,
                      length, reals);
      } else {
        return lapack(Fortran::geev, 'N', job, n, a[i], n, reals, reals + n, work, 1, right, n,
                      work, length);
      }
    };
    const int length = work_length<T>(run);
    const Scratch<T> work(int64_t{length} + n);
    for (; i < end; ++i) {
      const bool is_done = are_finite(a[i], a.size()) && run(work.data(), length) == 0;
      failure.note(i, is_done ? 0 : 1);
      if (detail::ComplexNumber<T> || !is_done) continue;
      for (int j = 0; j < n; ++j) values[i * n + j] = {reals[j], reals[n + j]};
    }
  });
  return failure.get();
}

bool suits_jacobi(const Tensor& a) {
  return a.dtype() == float64 && a.size(-2) == a.size(-1) && a.size(-1) <= longest_side_by_jacobi;
}

/// Shares a stack out for one of the JacobiLoops. `left` and `right` may be absent.
Failure by_jacobi(StackFailure (*decompose)(const StackSpectra&), const Tensor& matrices,
                  const Tensor& values, const Tensor& left, const Tensor& right) {
  const Batch<double> a(matrices);
  const Batch<double> u(left);
  const Batch<double> vh(right);
  double* const first_value = values.data_ptr<double>();
  FirstFailure failure;
  const int64_t grain = grain_for(8.0 * static_cast<double>(a.size() * a.rows));
  parallel_for(a.count, grain, [&](int64_t i, int64_t end) {
    const StackFailure first =
        decompose({a[i], first_value + i * a.rows, u[i], vh[i], a.rows, end - i});
    failure.note(i + first.matrix, first.position);
  });
  return failure.get();
}

/// The gradients of vectors divide by the gaps between values, which magnifies rounding. For tiny
/// matrices double precision costs little more.
bool gains_from_double(const Tensor& a) {
  return to_real(a.dtype()) == float32 && std::max(a.size(-2), a.size(-1)) <= tiny::longest_side;
}

/// Calls `kernel` on copies in double precision, and copies them back.
template <class Kernel, class... Tensors>
Failure in_double(const Kernel& kernel, const Tensors&... tensors) {
  const auto widen = [](const Tensor& x) {
    return x.defined() ? detail::make_like(x, promote_types(x.dtype(), float64)) : x;
  };
  const std::array<Tensor, sizeof...(Tensors)> narrow = {tensors...};
  const std::array<Tensor, sizeof...(Tensors)> wide = {widen(tensors)...};
  kernels::direct::copy(wide[0], narrow[0]);
  const Failure failure = std::apply(kernel, wide);
  for (size_t i = 0; i < wide.size(); ++i) {
    if (wide[i].defined()) kernels::direct::copy(narrow[i], wide[i]);
  }
  return failure;
}

void qr_kernel(const Tensor& a, const Tensor& q) {
  switch_lapack(a.dtype(), [&]<class T>() { qr(Batch<T>(a), Batch<T>(q)); });
}

Failure eigh_kernel(const Tensor& a, const Tensor& values, bool wants_vectors) {
  if (gains_from_double(a)) {
    return in_double([&](const auto&... wide) { return eigh_kernel(wide..., wants_vectors); }, a,
                     values);
  }
  if (suits_jacobi(a)) {
    return by_jacobi(vector_loops().jacobi->eigh, a, values, wants_vectors ? a : Tensor(), {});
  }
  return switch_lapack(a.dtype(), [&]<class T>() {
    return eigh(Batch<T>(a), values.data_ptr<Real<T>>(), wants_vectors);
  });
}

Failure svd_kernel(const Tensor& a, const Tensor& u, const Tensor& values, const Tensor& vh) {
  if (gains_from_double(a)) return in_double(svd_kernel, a, u, values, vh);
  if (suits_jacobi(a)) return by_jacobi(vector_loops().jacobi->svd, a, values, u, vh);
  return switch_lapack(a.dtype(), [&]<class T>() {
    return svd(Batch<T>(a), Batch<T>(u), values.data_ptr<Real<T>>(), Batch<T>(vh));
  });
}

Failure eig_kernel(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  return switch_lapack(a.dtype(), [&]<class T>() {
    return eig(Batch<T>(a), values.data_ptr<std::complex<Real<T>>>(), Batch<T>(vectors));
  });
}

}  // namespace

void install_decompositions() {
  kernels::qr.set(DeviceType::cpu, qr_kernel);
  kernels::eigh.set(DeviceType::cpu, eigh_kernel);
  kernels::svd.set(DeviceType::cpu, svd_kernel);
  kernels::eig.set(DeviceType::cpu, eig_kernel);
}

}  // namespace retape::cpu_backend
