#include "indexing/selection.h"

#include <algorithm>
#include <numeric>

#include "families.h"
#include "overlap.h"
#include "retape/core/annex.h"
#include "retape/core/make.h"
#include "retape/kernels/indexing.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape::detail {
namespace {

using kernels::Combine;

Tensor computed_offsets(const Selection& selection, const Tensor& base, Inputs indices) {
  Shape shape;
  for (const Tensor& index : indices) shape = broadcast_shapes(selection.op, shape, index.shape());
  const Tensor after_flag =
      zeros(1 + checked_numel(selection.op, shape), {.dtype = int64, .device = base.device()});
  Tensor offsets = alias(after_flag, shape, contiguous_strides(shape), 1);
  for (int64_t i = 0; offsets.numel() > 0 && i < indices.size(); ++i) {
    const int64_t dim = selection.indexed[i];
    const Tensor index = indices[i].to(int64);
    kernels::add_offsets.on(base)(
        kernels::Plan(shape, InputList(offsets, index)),
        {selection.op, selection.reported.empty() ? dim : selection.reported[i], base.shape()[dim],
         base.stride()[dim], selection.wraps});
  }
  return offsets;
}

/// Shrinks the expanded dims of an index back to size 1. The offsets broadcast too, so each is then
/// computed only once.
Tensor unexpanded(const Tensor& index) {
  Shape shape = index.shape();
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (index.stride()[d] == 0) shape[d] = std::min<int64_t>(shape[d], 1);
  }
  return alias(index, shape, index.stride(), index.impl().offset);
}

/// How far each selected element lies from where `strided_base` points. Checks every index.
Tensor offsets_of(const Selection& selection, const Tensor& base, Inputs indices) {
  if (indices.size() != 1) return computed_offsets(selection, base, indices);
  // The index is left expanded if the result keeps the base's layout, because the strides of the
  // offsets then help to decide that layout.
  const bool stays = indices[0].is_contiguous() || selection.keeps_layout;
  const Tensor index = stays ? indices[0] : unexpanded(indices[0]);
  const int64_t dim = selection.indexed[0];
  // While kernels are being recorded, the shortcut is not taken. The recording will be replayed on
  // other indices, so it must include their check.
  const bool is_own_offset = !is_recording_kernels() && base.stride()[dim] == 1 &&
                             index.dtype() == int64 && index.is_contiguous() && index.numel() > 0 &&
                             !spans_overlap(base, index) &&
                             kernels::indices_fit.on(base)(
                                 kernels::Plan(index.shape(), InputList(index)), base.shape()[dim]);
  return is_own_offset ? index : computed_offsets(selection, base, InputList(index));
}

/// A view of the base in the selection's shape, with a stride of 0 along the dims that indices
/// decide.
Tensor strided_base(const Selection& selection, const Tensor& base, const Shape& shape) {
  Strides strides;
  for (const int64_t dim : selection.follows) {
    strides.push_back(dim == Selection::by_index ? 0 : base.stride()[dim]);
  }
  return alias(base, shape, strides, base.impl().offset);
}

void save_from(Saver& saver, int64_t first) {
  for (int64_t i = first; i < saver.input_count(); ++i) saver.input(i);
}

InputList saved_from(const Context& c, int64_t first) {
  InputList inputs;
  for (int64_t i = first; i < c.input_count(); ++i) inputs.add(c.input(i));
  return inputs;
}

void read(const Tensor& result, const Tensor& source, const Tensor& offsets) {
  kernels::take.on(source)(kernels::Plan(source.shape(), InputList(result, source, offsets)));
}

void write(const Tensor& target, const Tensor& values, const Tensor& offsets,
           Combine how = Combine::assign) {
  kernels::put.on(target)(kernels::Plan(target.shape(), InputList(target, values, offsets)), how);
}

/// The narrowest dtype that holds this one, and that the kernel can combine.
DType combining_dtype(DType dtype, Combine how) {
  if (how == Combine::assign) return dtype;
  const bool compares = how == Combine::maximum || how == Combine::minimum;
  return compares && !is_inexact(dtype) ? int64 : widened(dtype);
}

// Combines narrow elements in a wider buffer with the base's layout. Only the selected elements of
// that buffer are ever written or read.
void combine_widened(const Tensor& base, const Tensor& target, const Tensor& values,
                     const Tensor& offsets, Combine how) {
  const DType dtype = combining_dtype(base.dtype(), how);
  const Tensor wide_base = make_strided(base.shape(), base.stride(), dtype, base.device());
  const Tensor wide_target = alias(wide_base, target.shape(), target.stride(), 0);
  const Tensor selected = make_empty(target.shape(), base.dtype(), base.device());
  read(selected, target, offsets);
  const Tensor wide = selected.to(dtype);
  write(wide_target, wide, offsets);
  write(wide_target, values.to(dtype), offsets, how);
  read(wide, wide_target, offsets);
  write(target, selected.copy_(wide), offsets);
}

}  // namespace

Selection in_each_sample(Selection selection, bool in_base) {
  if (in_base) {
    if (selection.reported.empty()) selection.reported = selection.indexed;
    for (int64_t& dim : selection.indexed) ++dim;
    for (int64_t& dim : selection.follows) dim += dim != Selection::by_index ? 1 : 0;
  }
  selection.follows.insert(0, in_base ? 0 : Selection::by_index);
  return selection;
}

TensorList indices_from(const Selection& selection, const BatchContext& b, int64_t first) {
  TensorList indices;
  for (int64_t i = first; i < b.input_count(); ++i) {
    indices.push_back(selection.crops ? b.batched(i) : b.aligned(i, selection.follows.size()));
  }
  return indices;
}

Tensor Take::forward(Inputs inputs) const {
  const Tensor& base = inputs[0];
  const Shape shape = selection.shape_for(base, inputs.after(1));
  checked_numel(selection.op, shape);
  const Tensor offsets = offsets_of(selection, base, inputs.after(1));
  const Tensor source = strided_base(selection, base, shape);
  const Strides strides = selection.keeps_layout && !base.is_contiguous()
                              ? strides_like(shape, InputList(source, offsets))
                              : contiguous_strides(shape);
  Tensor result = make_strided(shape, strides, base.dtype(), base.device());
  if (result.numel() > 0) read(result, source, offsets);
  return result;
}

void Take::save(Saver& saver) { save_from(saver, 1); }

TensorList Take::backward(const Context& c) const {
  TensorList grads;
  grads.resize(c.input_count());
  Tensor sum = c.pending_grad();
  if (!sum.defined()) sum = grads[0] = zeros(c.shape(0), c.grad().options());
  put_(selection, sum, saved_from(c, 1), c.grad(), true);
  return grads;
}

TensorList Take::batch(const BatchContext& b) const {
  const bool in_base = b.is_batched(0) || selection.crops;
  const TensorList indices = indices_from(selection, b, 1);
  Selection each = in_each_sample(selection, in_base);
  // The layout of a shared base would put the samples between its dims.
  each.keeps_layout = each.keeps_layout && in_base;
  return take(each, in_base ? b.batched(0) : b.input(0), InputList().add_all(indices));
}

void combine_into(const Selection& selection, const Tensor& base, Inputs indices,
                  const Tensor& values, Combine how, const Tensor& first) {
  RETAPE_CHECK(values.dtype() == base.dtype(), DTypeError,
               "{}: the tensor is {}, but the values are {}; convert them with to()", selection.op,
               base.dtype(), values.dtype());
  const Shape shape = selection.shape_for(base, indices);
  RETAPE_CHECK(broadcasts_to(values.shape(), shape), ShapeError,
               "{}: values of shape {} do not broadcast to the selected shape {}", selection.op,
               values.shape(), shape);
  const Tensor offsets = offsets_of(selection, base, indices);
  const Tensor target = strided_base(selection, base, shape);
  if (target.numel() == 0) return;
  const auto apart = [&](const Tensor& x) { return spans_overlap(base, x) ? x.clone() : x; };
  const Tensor source = apart(values);
  if (first.defined()) write(target, apart(first), offsets);
  if (combining_dtype(base.dtype(), how) == base.dtype()) {
    write(target, source, offsets, how);
  } else {
    combine_widened(base, target, source, offsets, how);
  }
}

void Put::update(Inputs inputs) const {
  constexpr Combine ways[] = {Combine::assign, Combine::add, Combine::multiply};
  combine_into(selection, inputs[0], inputs.after(2), inputs[1], ways[static_cast<int>(reduce)]);
}

void Put::save(Saver& saver) { save_from(saver, 2); }

TensorList Put::backward(const Context& c) const {
  RETAPE_CHECK(reduce != ScatterReduce::multiply, AutogradError,
               "{}: multiplying has no derivative; detach its inputs to treat it as a constant",
               selection.op);
  const InputList indices = saved_from(c, 2);
  TensorList grads;
  grads.resize(c.input_count());
  if (c.wants(1)) grads[1] = take(selection, c.grad(), indices);
  if (c.wants(0)) {
    grads[0] = reduce == ScatterReduce::add
                   ? c.grad()
                   : put_(selection, c.writable_grad(), indices, c.grad().new_zeros({}), false);
  }
  return grads;
}

TensorList Put::batch(const BatchContext& b) const {
  if (b.sample(1).dim() > selection.follows.size()) return {};
  const Tensor values = b.aligned(1, selection.follows.size());
  const TensorList indices = indices_from(selection, b, 2);
  return call_for(b, Put{in_each_sample(selection, true), reduce},
                  InputList(b.input(0), values).add_all(indices));
}

Selection Selection::slices(const char* op, int64_t rank, int64_t dim) {
  Selection selection{.op = op, .follows = Dims::filled(rank, 0), .indexed = dim};
  std::iota(selection.follows.begin(), selection.follows.end(), 0);
  selection.follows[dim] = by_index;
  return selection;
}

Selection Selection::elements(const char* op, int64_t rank, int64_t dim) {
  Selection selection = slices(op, rank, dim);
  selection.crops = true;
  return selection;
}

Shape Selection::shape_for(const Tensor& base, Inputs indices) const {
  Shape common = indices[0].shape();
  if (crops) {
    check_shapes_fit(op, common.size() == base.dim());
    for (int64_t d = 0; d < base.dim(); ++d) {
      check_shapes_fit(op, follows[d] == by_index || common[d] <= base.shape()[d]);
    }
    return common;
  }
  for (const Tensor& index : indices.after(1)) common = broadcast_shapes(op, common, index.shape());
  const int64_t missing = follows.size() - common.size();
  Shape shape;
  for (const int64_t dim : follows) {
    shape.push_back(dim == by_index ? common[shape.size() - missing] : base.shape()[dim]);
  }
  check_shapes_fit(op, broadcasts_to(common, shape));
  return shape;
}

Tensor as_element_of(const char* op, const Tensor& target, const Tensor& value) {
  RETAPE_CHECK(value.dim() == 0, ShapeError, "{}: expected a number or a 0-d tensor, got shape {}",
               op, value.shape());
  if (value.dtype() != target.dtype() && !is_batched(value))
    value.item().check_fits(op, target.dtype());
  return value.to(target.device(), target.dtype());
}

void check_index_dtype(const char* op, const Tensor& index) {
  RETAPE_CHECK(index.dtype() == int64 || index.dtype() == int32, DTypeError,
               "{}: an index must be int64 or int32, got {}", op, index.dtype());
}

Tensor take(const Selection& selection, const Tensor& base, Inputs indices) {
  return std::move(call_all(Take{selection}, InputList(base).add_all(indices))[0]);
}

const Tensor& put_(const Selection& selection, const Tensor& base, Inputs indices,
                   const Tensor& values, bool accumulate) {
  const Put put{selection, accumulate ? ScatterReduce::add : ScatterReduce::none};
  call_in_place(put, InputList(base, values).add_all(indices));
  return base;  // NOLINT(bugprone-return-const-ref-from-parameter): as in-place methods do
}

void register_selection_ops() { OpFamily("indexing").add<Take, Put>(); }

}  // namespace retape::detail
