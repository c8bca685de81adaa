#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/device.h"
#include "retape/core/dtype.h"
#include "retape/core/scalar.h"

// The trailing options of Tensor's methods. Fields have PyTorch's keyword names, in its order.

namespace retape {

class Generator;
class Tensor;

enum class MemoryFormat : uint8_t {
  contiguous,
  channels_last,  ///< of (N, C, H, W): stored as N, H, W, C
  preserve,       ///< the source's order of dims
};

struct RandomOptions {
  Generator* generator = nullptr;  ///< the default generator if null
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
};

struct LikeOptions {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
  MemoryFormat memory_format = MemoryFormat::preserve;
};

struct TensorOptions {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;

  operator RandomOptions() const { return {nullptr, dtype, device, requires_grad}; }
  operator LikeOptions() const { return {dtype, device, requires_grad}; }
};

struct GeneratorOptions {
  Generator* generator = nullptr;  ///< the default generator if null
};

struct CopyOptions {
  /// Between a card and pinned memory: return at once, and leave the copy in the stream's queue.
  bool non_blocking = false;
};

struct AlphaOptions {
  Scalar alpha = 1;
};

struct ValueOptions {
  Scalar value = 1;
};

struct BetaAlphaOptions {
  Scalar beta = 1;
  Scalar alpha = 1;
};

enum class RoundingMode : uint8_t { none, trunc, floor };

struct DivOptions {
  RoundingMode rounding_mode = RoundingMode::none;
};

struct RoundOptions {
  int64_t decimals = 0;
};

struct LogitOptions {
  std::optional<double> eps = {};  ///< the input is first clamped to [eps, 1 - eps]
};

struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf = {};  ///< the dtype's largest number if not given
  std::optional<double> neginf = {};  ///< its lowest if not given
};

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

struct DTypeOptions {
  std::optional<DType> dtype = {};
};

struct KeepdimOptions {
  bool keepdim = false;
};

struct ReduceOptions {
  bool keepdim = false;
  std::optional<DType> dtype = {};
};

struct VarianceOptions {
  double correction = 1;  ///< subtracted from the count to give the divisor
  bool keepdim = false;
};

struct SortOptions {
  bool descending = false;
  bool stable = false;  ///< accepted for ported code: every sort is stable
};

struct TopkOptions {
  bool largest = true;
  bool sorted = true;  ///< accepted for ported code: the result is always sorted
};

struct UniqueOptions {
  bool sorted = true;  ///< accepted for ported code: the result is always sorted
  bool return_inverse = false;
  bool return_counts = false;
  std::optional<int64_t> dim = {};
};

/// What unique_consecutive returns beside the values, and whether it compares slices along a dim.
struct UniqueConsecutiveOptions {
  bool return_inverse = false;
  bool return_counts = false;
  std::optional<int64_t> dim = {};
};

/// How a quantile that lies between two elements is made from them.
enum class QuantileInterpolation : uint8_t { linear, lower, higher, nearest, midpoint };

/// The options of quantile.
struct QuantileOptions {
  bool keepdim = false;
  QuantileInterpolation interpolation = QuantileInterpolation::linear;
};

struct BincountOptions {
  int64_t minlength = 0;
};

struct RepeatInterleaveOptions {
  std::optional<int64_t> output_size = {};
};

struct MultinomialOptions {
  bool replacement = false;
  Generator* generator = nullptr;  ///< the default generator if null
};

enum class ScatterReduce : uint8_t { none, add, multiply };

struct ScatterOptions {
  ScatterReduce reduce = ScatterReduce::none;
};

/// How scatter_reduce and index_reduce combine the values that meet at one position.
enum class Reduce : uint8_t { sum, prod, mean, amax, amin };

/// The options of scatter_reduce and index_reduce.
struct IncludeSelfOptions {
  bool include_self = true;  ///< whether a position that gets values counts its old one too
};

struct IndexPutOptions {
  bool accumulate = false;
};

}  // namespace retape
