#pragma once

#include <string>

#include "retape/core/api.h"
#include "retape/core/callback.h"

namespace retape {

struct AnomalyOptions {
  bool check_nan = true;
  /// Says where an op is being called from, in place of the C++ backtrace.
  Callback<std::string()> describe_caller = {};
};

/// Until the end of the scope, each op on this thread notes where it was called from. A backward
/// that makes a NaN then throws AutogradError, and that and other AutogradErrors say the place.
/// Both the forward and the backward must be inside the scope. It is slow.
class RETAPE_API DetectAnomaly {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit DetectAnomaly(
      const AnomalyOptions& options = {});
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;
  ~DetectAnomaly();

 private:
  detail::Ref<detail::Shared> scope_;
};

}  // namespace retape
