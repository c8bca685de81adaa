#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/ops/op.h"

namespace retape {

struct RegisteredOp {
  std::string name;
  std::string family;
  /// Its forward and backward. Null for a composite, which calls other ops and needs neither.
  const OpInfo* info = nullptr;
};

/// Adds the ops of one family to the registry. A name that is taken throws ValueError.
class RETAPE_API OpFamily {
 public:
  explicit OpFamily(std::string name) : name_(std::move(name)) {}

  template <class... Ops>
  const OpFamily& add() const {
    (add(Ops::name, &op_info<Ops>), ...);
    return *this;
  }

  const OpFamily& add_composites(std::initializer_list<std::string_view> names) const;

 private:
  void add(std::string_view name, const OpInfo* info) const;

  std::string name_;
};

/// The built-in ops and then the program's own, in the order they were added.
RETAPE_API std::vector<RegisteredOp> registered_ops();

}  // namespace retape
