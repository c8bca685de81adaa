#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "loops/fourier.h"
#include "retape/core/dtype.h"

namespace retape::cpu_backend {

enum class FourierLayout : uint8_t {
  few_rows,  ///< too few to fill the lanes
  rows,
  columns,  ///< only of complex numbers and a smooth length
};

struct FourierProblem {
  DType dtype;  ///< of the signal, which is real or complex
  int64_t length;
  FourierLayout layout;

  bool operator==(const FourierProblem&) const = default;
};

/// The method and the tables for transforms of one length in both directions. Threads share it.
class FourierPlan {
 public:
  explicit FourierPlan(const FourierProblem& problem);

  /// Lines of `dtype` that a vector holds.
  static int64_t lanes_for(DType dtype);

  /// Whether no prime factor of a length is beyond the largest radix.
  static bool is_smooth(int64_t length);

  /// How many rows to give `transform_rows` at a time, so that they stay in the cache.
  int64_t rows_at_once() const;

  /// Complex rows may be transformed in place. A long row is shared among the threads.
  void transform_rows(FourierRows out, FourierRows in, int64_t count, bool inverse,
                      double scale) const;

  /// Transforms the columns of contiguous matrices, on all threads.
  void transform_columns(std::byte* out, std::byte* in, int64_t matrices, int64_t columns,
                         bool inverse, double scale) const;

  size_t bytes() const;

 private:
  enum class Method : uint8_t {
    in_lanes,   ///< stages of butterflies, with a line in each lane
    four_step,  ///< a row as a matrix: `first_` and `second_` with twiddles between them
    bluestein,  ///< a convolution with a chirp, by the longer transform `first_`
    even_real,  ///< `first_` takes pairs of real numbers as complex ones
    odd_real,   ///< `first_` takes the numbers with imaginary parts of zero
  };

  void plan_stages();
  void plan_four_step(int64_t first_length);
  void plan_bluestein(FourierLayout layout);
  void plan_real(FourierLayout layout);
  std::unique_ptr<FourierPlan> part(int64_t length, FourierLayout layout) const;
  void set_factor(int64_t index, long double real, long double imag);

  void in_lanes(FourierLines out, FourierLines in, int64_t count, bool inverse, double scale) const;
  void four_step(std::byte* out, std::byte* in, bool inverse, double scale) const;
  void bluestein(FourierRows out, FourierRows in, int64_t count, bool inverse, double scale) const;
  void even_real(FourierRows out, FourierRows in, int64_t count, bool inverse, double scale) const;
  void odd_real(FourierRows out, FourierRows in, int64_t count, bool inverse, double scale) const;

  DType dtype_;  ///< always complex
  int64_t point_bytes_;
  int64_t length_;
  const FourierLoops* loops_;
  Method method_ = Method::in_lanes;
  std::vector<FourierStage> stages_;
  std::vector<int32_t> places_;
  std::vector<std::byte> factors_;
  std::unique_ptr<FourierPlan> first_;
  std::unique_ptr<FourierPlan> second_;
};

/// From the cache of the plans that were used last, or a new one.
std::shared_ptr<const FourierPlan> find_fourier_plan(const FourierProblem& problem);

void empty_fourier_plans();

}  // namespace retape::cpu_backend
