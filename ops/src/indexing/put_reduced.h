#pragma once

#include "indexing/selection.h"
#include "retape/ops/attributes.h"

namespace retape::detail {

/// Combines the values that meet at each position of a selection along one dim, whose dims are
/// those of the base. Inputs: the base, the values and the index.
struct PutReduced {
  static constexpr const char* name = "scatter_reduce";
  static constexpr unsigned index_inputs = 0b100;
  Selection selection;
  Reduce reduce;
  bool include_self;

  bool linear() const { return reduce == Reduce::sum || reduce == Reduce::mean; }
  void update(const Tensor& base, const Tensor& values, const Tensor& index) const;
  void save(Saver& saver) const;
  TensorList backward(const Context& c) const;
  TensorList batch(const BatchContext& b) const;
  void attributes(AttributeVisitor& a) const {
    selection.attributes(a);
    a("reduce", reduce);
    a("include_self", include_self);
  }
};

}  // namespace retape::detail
