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

struct TensorOptions {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;

  operator RandomOptions() const { return {nullptr, dtype, device, requires_grad}; }
};

struct GeneratorOptions {
  Generator* generator = nullptr;  ///< the default generator if null
};

struct BackwardOptions {
  std::optional<bool> retain_graph = {};  ///< as create_graph if not given
  bool create_graph = false;
};

struct AlphaOptions {
  Scalar alpha = 1;
};

struct KeepdimOptions {
  bool keepdim = false;
};

struct ReduceOptions {
  bool keepdim = false;
  std::optional<DType> dtype = {};
};

struct SortOptions {
  bool descending = false;
  bool stable = false;  ///< accepted for ported code: every sort is stable
};

struct IndexPutOptions {
  bool accumulate = false;
};

}  // namespace retape
