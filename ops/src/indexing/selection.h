#pragma once

#include <cstdint>

#include "retape/kernels/indexing.h"
#include "retape/ops/attributes.h"
#include "retape/ops/op.h"

// Every op that picks elements by index tensors is a Selection, read with take or written with put.

namespace retape::detail {

/// An array of elements picked from a base tensor.
struct Selection {
  static constexpr int64_t by_index = -1;

  const char* op;
  /// For each dim of the array: the dim of the base that it steps along, or by_index.
  Dims follows;
  /// For each index tensor: the dim of the base that it gives positions in.
  Dims indexed;
  /// Whether the index gives the size of every dim, and so may leave out the far end of the base.
  bool crops = false;
  /// Whether negative positions count from the end.
  bool wraps = false;
  /// Whether a copy orders its dims in memory as the base does, rather than row-major.
  bool keeps_layout = false;
  /// If the base is a view of the user's tensor: the dims of that tensor that errors name instead.
  Dims reported = {};

  /// Whole slices along `dim`, one for each element of an index that broadcasts to them.
  static Selection slices(const char* op, int64_t rank, int64_t dim);

  /// Single elements along `dim`, one for each element of an index with the base's rank.
  static Selection elements(const char* op, int64_t rank, int64_t dim);

  /// The shape of the array. The indices line up with its last dims.
  Shape shape_for(const Tensor& base, Inputs indices) const;
  void attributes(AttributeVisitor& a) const {
    a("follows", follows);
    a("indexed", indexed);
    a("crops", crops);
    a("wraps", wraps);
  }
};

/// Reads a selection. Inputs: the base, then the indices. Ops derive from it to give it their name.
struct Take {
  static constexpr const char* name = "index";
  static constexpr bool linear = true;
  static constexpr unsigned index_inputs = ~0b1U;
  Selection selection;

  Tensor forward(Inputs inputs) const;
  static void save(Saver& saver);
  TensorList backward(const Context& c) const;
  TensorList batch(const BatchContext& b) const;
  void attributes(AttributeVisitor& a) const { selection.attributes(a); }
};

/// Writes to a selection. Inputs: the base, the values, then the indices.
struct Put {
  static constexpr const char* name = "index_put";
  static constexpr unsigned index_inputs = ~0b11U;
  Selection selection;
  ScatterReduce reduce;

  bool linear() const { return reduce != ScatterReduce::multiply; }
  void update(Inputs inputs) const;
  static void save(Saver& saver);
  TensorList backward(const Context& c) const;
  TensorList batch(const BatchContext& b) const;
  void attributes(AttributeVisitor& a) const {
    selection.attributes(a);
    a("reduce", reduce);
  }
};

/// The work of Put, for other ops' updates. If `first` is given, it is assigned beforehand.
void combine_into(const Selection& selection, const Tensor& base, Inputs indices,
                  const Tensor& values, kernels::Combine how, const Tensor& first = {});

/// For a batching rule: the same selection in each sample, where all pick from one base unless
/// `in_base`, and the indices for that, which are the inputs from `first` on.
Selection in_each_sample(Selection selection, bool in_base);
TensorList indices_from(const Selection& selection, const BatchContext& b, int64_t first);

/// A number, or a 0-d tensor, as an element for `target`. Throws if it does not fit the dtype.
Tensor as_element_of(const char* op, const Tensor& target, const Tensor& value);

/// Throws unless `index` is int64 or int32.
void check_index_dtype(const char* op, const Tensor& index);

/// A copy of the selected elements. The indices broadcast to the selection's shape.
Tensor take(const Selection& selection, const Tensor& base, Inputs indices);

/// Writes or adds `values`, which have the base's dtype and broadcast to the selection's shape.
const Tensor& put_(const Selection& selection, const Tensor& base, Inputs indices,
                   const Tensor& values, bool accumulate);

}  // namespace retape::detail
