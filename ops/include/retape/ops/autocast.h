#pragma once

#include <optional>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/tensor.h"

namespace retape {

struct AutocastOptions {
  std::optional<DType> dtype = {};  ///< float16 on CUDA and bfloat16 elsewhere, if not given
  bool enabled = true;
};

/// Until the end of the scope, on this thread and for tensors on one type of device, products,
/// convolutions and attention run in a 16-bit dtype and losses in float32. float64 is left alone.
///
///     rt::Autocast mixed("cpu", {.dtype = rt::bfloat16});
class RETAPE_API Autocast {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit Autocast(
      Device device, const AutocastOptions& options = {});
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  detail::Ref<detail::Shared> scope_;
};

/// The 16-bit dtype of the Autocast that is on for this type of device, if one is.
RETAPE_API std::optional<DType> autocast_dtype(Device device);

namespace detail {
/// Whether this thread has an Interceptor other than an Autocast.
bool is_observed();

/// The dtype that products called here would be cast to. Inside an op there is none.
std::optional<DType> autocast_in_effect(DeviceType type);
}  // namespace detail

}  // namespace retape
