// Chooses the method for a length, and computes its tables.

#include "fourier/plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "isa.h"
#include "retape/core/memory.h"

namespace retape::cpu_backend {
namespace {

/// A vector of longer lines would not fit the L2 cache.
constexpr int64_t longest_in_lanes = 4096;

/// A shorter line is not worth cutting into a matrix to fill the lanes.
constexpr int64_t shortest_matrix = 256;

struct Root {
  long double real;
  long double imag;
};

/// The powers of exp(-2 pi i / n), which are exact at the quarter turns. Each is a product from two
/// short tables, in enough precision to be rounded only once.
class RootsOfUnity {
 public:
  explicit RootsOfUnity(int64_t n)
      : n_(n),
        shift_(std::bit_width(static_cast<uint64_t>(n)) / 2),
        fine_count_(int64_t{1} << shift_),
        table_(fine_count_ + (n >> shift_) + 1) {
    for (int64_t i = 0; i <= fine_count_ + (n >> shift_); ++i) {
      const int64_t steps = i < fine_count_ ? i : (i - fine_count_) << shift_;
      const long double angle = std::numbers::pi_v<long double> / 2 * steps / n;
      table_[i] = {std::cos(angle), -std::sin(angle)};
    }
  }

  /// The power is less than n.
  [[gnu::noinline]] Root operator[](int64_t power) const {
    int64_t steps = 4 * power;
    int quarters = 0;
    for (; steps >= n_; steps -= n_) ++quarters;
    const Root& a = table_[steps & (fine_count_ - 1)];
    const Root& b = table_[fine_count_ + (steps >> shift_)];
    Root root = {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
    for (; quarters > 0; --quarters) root = {root.imag, -root.real};
    return root;
  }

 private:
  int64_t n_;
  int shift_;
  int64_t fine_count_;
  detail::Scratch<Root> table_;
};

/// The last stage needs no twiddles, so it gets a power of two.
std::vector<int64_t> radices_of(int64_t length) {
  std::vector<int64_t> radices;
  int twos = std::countr_zero(static_cast<uint64_t>(length));
  length >>= twos;
  for (int64_t radix = 3; radix <= largest_radix; radix += 2) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  while (twos > 0) {
    const int taken = twos == 1 ? 1 : (twos % 3 == 0 ? 3 : 2);
    radices.push_back(int64_t{1} << taken);
    twos -= taken;
  }
  return radices;
}

bool is_cut_into_matrix(const FourierProblem& problem) {
  if (problem.layout == FourierLayout::few_rows) return problem.length >= shortest_matrix;
  return problem.layout == FourierLayout::rows && problem.length > longest_in_lanes;
}

/// The least length from `least` on whose stages are quick.
int64_t quick_length_from(int64_t least) {
  int64_t best = INT64_MAX;
  for (int64_t length : {1, 3, 5, 7, 9}) {
    while (length < least) length *= 2;
    best = std::min(best, length);
  }
  return best;
}

}  // namespace

FourierPlan::FourierPlan(const FourierProblem& problem)
    : dtype_(to_complex(problem.dtype)),
      point_bytes_(element_size(dtype_)),
      length_(problem.length),
      loops_(dtype_ == complex64 ? float_loops<float>().fourier : float_loops<double>().fourier) {
  if (!is_complex(problem.dtype)) {
    plan_real(problem.layout);
  } else if (!is_smooth(length_)) {
    plan_bluestein(problem.layout);
  } else if (is_cut_into_matrix(problem)) {
    auto side = static_cast<int64_t>(std::sqrt(length_));
    while (length_ % side != 0) --side;
    plan_four_step(side);
  } else {
    plan_stages();
  }
}

int64_t FourierPlan::lanes_for(DType dtype) {
  return vector_loops().vector_bytes / element_size(to_real(dtype));
}

bool FourierPlan::is_smooth(int64_t length) {
  for (int64_t factor = 2; factor <= std::min(largest_radix, length); ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

size_t FourierPlan::bytes() const {
  return factors_.size() + places_.size() * sizeof(int32_t) + (first_ ? first_->bytes() : 0) +
         (second_ ? second_->bytes() : 0);
}

std::unique_ptr<FourierPlan> FourierPlan::part(int64_t length, FourierLayout layout) const {
  return std::make_unique<FourierPlan>(FourierProblem{dtype_, length, layout});
}

void FourierPlan::set_factor(int64_t index, long double real, long double imag) {
  const auto set = [&]<class T>(T /*precision*/) {
    const T parts[] = {static_cast<T>(real), static_cast<T>(imag)};
    std::memcpy(&factors_[index * sizeof(parts)], parts, sizeof(parts));
  };
  dtype_ == complex64 ? set(0.0F) : set(0.0);
}

void FourierPlan::plan_stages() {
  const std::vector<int64_t> radices = radices_of(length_);
  // The twiddles of all stages are fewer than the points.
  int64_t count = length_;
  for (const int64_t radix : radices) count += radix;
  factors_.resize(count * point_bytes_);
  const RootsOfUnity roots(length_);
  int64_t next = 0;
  const auto append = [&](int64_t power) {
    const Root root = roots[power];
    set_factor(next++, root.real, root.imag);
  };

  places_.resize(length_ + 1);
  int64_t blocks = 1;
  for (const int64_t radix : radices) {
    const int64_t span = length_ / blocks / radix;
    const std::byte* first = &factors_[next * point_bytes_];
    stages_.push_back({radix, span, first, first + radix * point_bytes_});
    for (int64_t k = 0; k < radix; ++k) append(k * span * blocks);
    for (int64_t place = 0; place < span; ++place) {
      for (int64_t k = 1; k < radix; ++k) append(place * k * blocks);
    }
    for (int64_t k = blocks; k < blocks * radix; ++k) places_[k] = places_[k - blocks] + span;
    blocks *= radix;
  }
}

void FourierPlan::plan_four_step(int64_t first_length) {
  method_ = Method::four_step;
  const int64_t second_length = length_ / first_length;
  first_ = part(first_length, FourierLayout::columns);
  second_ = part(second_length, FourierLayout::columns);
  factors_.resize(length_ * point_bytes_);
  const RootsOfUnity roots(length_);
  for (int64_t column = 0; column < second_length; ++column) {
    for (int64_t k = 0; k < first_length; ++k) {
      const Root root = roots[column * k];
      set_factor(column * first_length + k, root.real, root.imag);
    }
  }
}

// The factors are the chirp exp(-pi i k^2 / n), and then the spectrum of its conjugate.
void FourierPlan::plan_bluestein(FourierLayout layout) {
  method_ = Method::bluestein;
  const int64_t padded = quick_length_from(2 * length_ - 1);
  factors_.resize((length_ + padded) * point_bytes_);
  first_ = part(padded, layout);
  const RootsOfUnity roots(2 * length_);
  for (int64_t k = 0, square = 0; k < length_; ++k) {
    const Root root = roots[square];
    set_factor(k, root.real, root.imag);
    set_factor(length_ + k, root.real, -root.imag);
    if (k > 0) set_factor(length_ + padded - k, root.real, -root.imag);
    square += 2 * k + 1;
    if (square >= 2 * length_) square -= 2 * length_;
  }
  const FourierRows filter = {&factors_[length_ * point_bytes_], 0};
  first_->transform_rows(filter, filter, 1, false, 1.0 / static_cast<double>(padded));
}

// Two real rows could share a complex transform, but then a NaN or a large number in one would
// spoil the other.
void FourierPlan::plan_real(FourierLayout layout) {
  const bool is_even = length_ % 2 == 0;
  method_ = is_even ? Method::even_real : Method::odd_real;
  first_ = part(is_even ? length_ / 2 : length_, layout);
  if (!is_even) return;
  const int64_t count = std::min(length_ / 4 + lanes_for(dtype_), length_);
  factors_.resize(count * point_bytes_);
  const RootsOfUnity roots(length_);
  for (int64_t k = 0; k < count; ++k) {
    const Root root = roots[k];
    set_factor(k, (1 + root.imag) / 2, -root.real / 2);
  }
}

}  // namespace retape::cpu_backend
