#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "retape/diagnostics/gradcheck.h"
#include "retape/ops/op.h"

namespace retape {

struct OpcheckOptions {
  GradcheckOptions gradcheck = {};
  /// How far float32 may be from float64, as a share of the largest element.
  double float32_tol = 1e-4;
  /// What the CPU is compared with. If not given: the inputs' device, or else a CUDA card if any.
  std::optional<Device> device = {};
};

/// True if no check failed. Printing it gives a line for each.
struct [[nodiscard]] OpcheckReport {
  enum class Outcome : uint8_t { passed, failed, skipped };

  struct Check {
    std::string name;
    Outcome outcome;
    std::string remark;
  };

  std::vector<Check> checks = {};

  RETAPE_API explicit operator bool() const;
  template <detail::AssertionResult Result>
  operator Result() const {
    return detail::as_assertion_result<Result>(*this);
  }
};

RETAPE_API std::string to_string(const OpcheckReport& report);

namespace detail {
RETAPE_API OpcheckReport check_op(ListFunction function, const Tensors& inputs,
                                  const OpcheckOptions& options);
}

/// The checks that built-in ops get: both orders of derivative, gradients with and without
/// create_graph, float32 against float64, strided and empty inputs, inputs left unchanged, the
/// CPU against another device, tangents against the backward, and vmap against a loop. `op` is an
/// op struct, or a function as gradcheck takes.
template <class Op>
OpcheckReport opcheck(Op&& op, const detail::CheckedInputs& inputs,
                      const OpcheckOptions& options = {}) {
  if constexpr (requires { op.name; }) {
    const auto function = [&](const detail::Tensors& given) {
      return detail::as_tensors(call_all(op, InputList().add_all(given)));
    };
    return detail::check_op(function, inputs, options);
  } else {
    return detail::check_op(detail::checked_function("opcheck", op), inputs, options);
  }
}

}  // namespace retape

RETAPE_PRINTABLE(OpcheckReport)
