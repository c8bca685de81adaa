#pragma once

#include "python_function.h"
#include "retape/distributions/any_distribution.h"
#include "table.h"

// Distributions cross into Python as capsules, which the classes of retape.distributions hold.

namespace retape::python {

using distributions::AnyDistribution;

/// The distribution in a capsule. The Shape is a sample's, and tells how long a call may run.
struct BorrowedDistribution : Shape {
  const distributions::Distribution* operator->() const { return &**held; }

  template <class Family>
  const Family& as() const {
    const auto* family = dynamic_cast<const Family*>(&**held);
    RETAPE_CHECK(family, DTypeError, "this is not defined for {}", (*held)->name());
    return *family;
  }

  const AnyDistribution* held = nullptr;
};

inline bool load(nb::handle object, BorrowedDistribution& out) {
  if (!PyCapsule_IsValid(object.ptr(), typeid(AnyDistribution).name())) return false;
  out.held = &unboxed<AnyDistribution>(object);
  out.append(out->batch_shape().begin(), out->batch_shape().end());
  out.append(out->event_shape().begin(), out->event_shape().end());
  return true;
}

/// A result. It is a type of this namespace so that its `to_python` is found.
struct OwnedDistribution : AnyDistribution {
  using AnyDistribution::AnyDistribution;
  OwnedDistribution(AnyDistribution made) : AnyDistribution(std::move(made)) {}
};

inline nb::object to_python(OwnedDistribution owned) {
  return boxed<AnyDistribution>(std::move(owned));
}

template <>
inline constexpr const char* as_parameter<BorrowedDistribution> = "Any";
template <>
inline constexpr const char* as_result<OwnedDistribution> = "Any";

}  // namespace retape::python
