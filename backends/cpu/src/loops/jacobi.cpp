// Jacobi's method for the eigenvalues, and its two-sided form for the singular values, with a lane
// for each matrix. Every lane takes the same rotations in turn, and one that has converged sits
// them out. The vectors are products of rotations, so they are orthogonal whatever the rank.

#include "loops/jacobi.h"

#include "loops/simd/lanes.h"
#include "loops/simd/math.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <bool Symmetric>
class Jacobi {
 public:
  static StackFailure run(const StackSpectra& stack) {
    StackFailure failure;
    for (int64_t matrix = 0; matrix < stack.count; matrix += V::lanes) {
      const int64_t lanes = smaller(V::lanes, stack.count - matrix);
      Jacobi method(stack, matrix, lanes);
      if constexpr (!Symmetric) method.triangularise();
      const int failed = method.diagonalise().first();
      if (failed < lanes && failure.position == 0) failure = {matrix + failed, 1};
      if (stack.left) method.reorthogonalise(method.left_);
      if (stack.right) method.reorthogonalise(method.right_);
      method.sort();
      method.store(stack, matrix, lanes);
    }
    return failure;
  }

 private:
  using V = Doubles;
  static constexpr int64_t most_elements = longest_side_by_jacobi * longest_side_by_jacobi;
  /// The convergence is quadratic, so no matrix comes near this.
  static constexpr int most_sweeps = 40;

  struct Rotation {
    void apply(V::Mask lanes, V& x, V& y) const {
      const V held = x;
      x = where(lanes, cosine * held - sine * y, held);
      y = where(lanes, sine * held + cosine * y, y);
    }

    V cosine;
    V sine;
  };

  Jacobi(const StackSpectra& stack, int64_t matrix, int64_t lanes)
      : n_(stack.side), wants_vectors_(stack.left != nullptr) {
    load_lanes(a_, stack.a + matrix * n_ * n_, n_ * n_, n_ * n_, lanes);
    V largest = 0;
    for (int64_t j = 0; j < n_; ++j) {
      for (int64_t i = 0; i < n_; ++i) {
        if (Symmetric && i < j) at(i, j) = at(j, i);
        is_spoilt_ = is_spoilt_ | ~(abs(at(i, j)) < __builtin_inf());
        largest = larger(largest, abs(at(i, j)));
        left_[j * n_ + i] = right_[j * n_ + i] = i == j;
      }
    }
    // No element is ever squared, so only the very ends of the range need another unit.
    unit_ = where(largest > 0x1p1000, 0x1p-24, where(largest < 0x1p-500, 0x1p500, 1));
    for (int64_t i = 0; i < n_ * n_; ++i) a_[i] = where(is_spoilt_, 0, a_[i] * unit_);
  }

  static V larger(V x, V y) { return where(x > y, x, y); }
  V& at(int64_t row, int64_t column) { return a_[column * n_ + row]; }

  /// The rotation that takes the point (x, -y) to the first axis.
  static Rotation aligning(V x, V y) {
    const V size = larger(abs(x), abs(y));
    const V cosine = where(y == 0, 1, x / size);
    const V sine = where(y == 0, 0, y / size);
    const V length = sqrt(cosine * cosine + sine * sine);
    return {cosine / length, sine / length};
  }

  /// With repeated singular values, as a rotation has, the two-sided method converges only linearly
  /// unless it starts from a triangle.
  void triangularise() {
    for (int64_t p = 0; p < n_; ++p) {
      for (int64_t q = p + 1; q < n_; ++q) {
        const V::Mask lanes = ~(at(q, p) == 0);
        const Rotation rows = aligning(at(p, p), -at(q, p));
        for (int64_t k = 0; k < n_; ++k) {
          if (wants_vectors_) rows.apply(lanes, left_[p * n_ + k], left_[q * n_ + k]);
          if (k >= p) rows.apply(lanes, at(p, k), at(q, k));
        }
        at(q, p) = 0;
      }
    }
  }

  /// Returns the lanes that failed.
  V::Mask diagonalise() {
    V::Mask changed = {};
    for (int sweep = 0; sweep < most_sweeps; ++sweep) {
      changed = V::Mask{};
      for (int64_t p = 0; p < n_; ++p) {
        for (int64_t q = p + 1; q < n_; ++q) changed = changed | annihilate(p, q);
      }
      if (!changed.any()) break;
    }
    return changed | is_spoilt_;
  }

  /// Takes the elements (p, q) and (q, p) to zero, and returns the lanes in which they mattered.
  V::Mask annihilate(int64_t p, int64_t q) {
    V block[] = {at(p, p), at(q, p), at(p, q), at(q, q)};
    // Measuring by the smaller value on the diagonal keeps the digits of a graded matrix.
    const V major = larger(abs(block[0]), abs(block[3]));
    const V minor = -larger(-abs(block[0]), -abs(block[3]));
    const V negligible = larger(minor, major * 0x1p-52) * 0x1p-52;
    const V::Mask lanes = larger(abs(block[1]), abs(block[2])) > negligible;
    if (!lanes.any()) return lanes;

    Rotation rows = {1, 0};
    if constexpr (!Symmetric) {
      // This makes the block symmetric.
      rows = aligning(block[0] + block[3], block[2] - block[1]);
      rows.apply(lanes, block[0], block[1]);
      rows.apply(lanes, block[2], block[3]);
    }
    const V off = block[2];
    const V cotangent = (block[3] - block[0]) / (2 * off);  // of twice the angle
    const V tangent =
        where(off == 0, 0, 1 / (cotangent + copysign(sqrt(cotangent * cotangent + 1), cotangent)));
    const V cosine = 1 / sqrt(tangent * tangent + 1);
    const Rotation columns = {cosine, tangent * cosine};
    if constexpr (Symmetric) {
      rows = columns;
    } else {
      columns.apply(lanes, rows.cosine, rows.sine);
    }

    for (int64_t k = 0; k < n_; ++k) {
      if (wants_vectors_) rows.apply(lanes, left_[p * n_ + k], left_[q * n_ + k]);
      if (wants_vectors_ && !Symmetric)
        columns.apply(lanes, right_[k * n_ + p], right_[k * n_ + q]);
      if (k == p || k == q) continue;
      rows.apply(lanes, at(p, k), at(q, k));
      if constexpr (Symmetric) {
        at(k, p) = at(p, k);
        at(k, q) = at(q, k);
      } else {
        columns.apply(lanes, at(k, p), at(k, q));
      }
    }
    at(p, p) = where(lanes, block[0] - tangent * off, at(p, p));
    at(q, q) = where(lanes, block[3] + tangent * off, at(q, q));
    at(p, q) = where(lanes, 0, at(p, q));
    at(q, p) = where(lanes, 0, at(q, p));
    return lanes;
  }

  /// Each rotation leaves some rounding in Q. One step of Newton and Schulz, Q - Q (Q'Q - I) / 2,
  /// takes it out.
  void reorthogonalise(V* q) const {
    V excess[most_elements];
    for (int64_t j = 0; j < n_; ++j) {
      for (int64_t i = 0; i <= j; ++i) {
        V sum = i == j ? -1 : 0;
        for (int64_t k = 0; k < n_; ++k) sum = sum + q[i * n_ + k] * q[j * n_ + k];
        excess[j * n_ + i] = excess[i * n_ + j] = sum * 0.5;
      }
    }
    // The changes are so small that it does not matter which elements have had theirs.
    for (int64_t j = 0; j < n_; ++j) {
      for (int64_t i = 0; i < n_; ++i) {
        V change = 0;
        for (int64_t k = 0; k < n_; ++k) change = change + q[k * n_ + i] * excess[j * n_ + k];
        q[j * n_ + i] = q[j * n_ + i] - change;
      }
    }
  }

  /// Eigenvalues ascend, and singular values are made positive and descend.
  void sort() {
    for (int64_t j = 0; j < n_; ++j) {
      values_[j] = (Symmetric ? at(j, j) : abs(at(j, j))) / unit_;
      for (V* x = left_ + j * n_; !Symmetric && x < left_ + (j + 1) * n_; ++x) {
        *x = where(at(j, j) < 0, 0 - *x, *x);
      }
      for (int64_t i = j; i > 0; --i) {
        const V::Mask lanes = Symmetric ? values_[i] < values_[i - 1] : values_[i] > values_[i - 1];
        swap_lanes(lanes, values_[i], values_[i - 1]);
        for (int64_t k = 0; k < n_ && wants_vectors_; ++k) {
          swap_lanes(lanes, left_[i * n_ + k], left_[(i - 1) * n_ + k]);
          if (!Symmetric) swap_lanes(lanes, right_[k * n_ + i], right_[k * n_ + i - 1]);
        }
      }
    }
  }

  void store(const StackSpectra& stack, int64_t matrix, int64_t lanes) const {
    const int64_t size = n_ * n_;
    store_lanes(stack.values + matrix * n_, n_, values_, n_, lanes);
    if (stack.left) store_lanes(stack.left + matrix * size, size, left_, size, lanes);
    if (stack.right) store_lanes(stack.right + matrix * size, size, right_, size, lanes);
  }

  V a_[most_elements];
  V left_[most_elements];
  V right_[most_elements];  ///< its rows are the vectors
  V values_[longest_side_by_jacobi];
  V unit_;
  V::Mask is_spoilt_ = {};
  int64_t n_;
  bool wants_vectors_;
};

constexpr JacobiLoops jacobi_loops = {Jacobi<true>::run, Jacobi<false>::run};

}  // namespace

void add_jacobi_loops(VectorLoops& loops) { loops.jacobi = &jacobi_loops; }

}  // namespace retape::cpu_backend::RETAPE_ISA
