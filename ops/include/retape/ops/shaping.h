#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Views, and copies that rearrange elements.

namespace retape {

inline Tensor clone(const Tensor& x, MemoryFormat format = MemoryFormat::preserve) {
  return x.clone(format);
}
inline Tensor contiguous(const Tensor& x, MemoryFormat format = MemoryFormat::contiguous) {
  return x.contiguous(format);
}
inline Tensor view(const Tensor& x, const Shape& shape) { return x.view(shape); }
inline Tensor reshape(const Tensor& x, const Shape& shape) { return x.reshape(shape); }
inline Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1) {
  return x.flatten(start_dim, end_dim);
}
inline Tensor unflatten(const Tensor& x, int64_t dim, const Shape& sizes) {
  return x.unflatten(dim, sizes);
}
inline Tensor squeeze(const Tensor& x) { return x.squeeze(); }
inline Tensor squeeze(const Tensor& x, const Dims& dims) { return x.squeeze(dims); }
inline Tensor unsqueeze(const Tensor& x, int64_t dim) { return x.unsqueeze(dim); }
inline Tensor permute(const Tensor& x, const Dims& dims) { return x.permute(dims); }
inline Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination) {
  return x.movedim(source, destination);
}
inline Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  return x.transpose(dim0, dim1);
}
inline Tensor t(const Tensor& x) { return x.t(); }
inline Tensor T(const Tensor& x) { return x.T(); }
inline Tensor mT(const Tensor& x) { return x.mT(); }
inline Tensor expand(const Tensor& x, const Shape& shape) { return x.expand(shape); }
inline Tensor expand_as(const Tensor& x, const Tensor& other) { return x.expand_as(other); }
inline Tensor broadcast_to(const Tensor& x, const Shape& shape) { return x.broadcast_to(shape); }
inline Tensor select(const Tensor& x, int64_t dim, int64_t index) { return x.select(dim, index); }
inline Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  return x.narrow(dim, start, length);
}
inline Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) {
  return x.diagonal(offset, dim1, dim2);
}
inline Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step) {
  return x.unfold(dim, size, step);
}
inline Tensor as_strided(const Tensor& x, const Shape& size, const Strides& stride,
                         std::optional<int64_t> storage_offset = {}) {
  return x.as_strided(size, stride, storage_offset);
}
inline Tensor view_as_real(const Tensor& x) { return x.view_as_real(); }
inline Tensor view_as_complex(const Tensor& x) { return x.view_as_complex(); }
inline std::vector<Tensor> split(const Tensor& x, int64_t split_size, int64_t dim = 0) {
  return x.split(split_size, dim);
}
inline std::vector<Tensor> split(const Tensor& x, const Shape& split_sizes, int64_t dim = 0) {
  return x.split(split_sizes, dim);
}
template <class Integer = int64_t>
std::vector<Tensor> split(const Tensor& x, std::initializer_list<Integer> split_sizes,
                          int64_t dim = 0) {
  return x.split(split_sizes, dim);
}
/// Exactly `sections` views, whose sizes differ by at most one.
RETAPE_API std::vector<Tensor> tensor_split(const Tensor& x, int64_t sections, int64_t dim = 0);
/// The views between the given positions.
RETAPE_API std::vector<Tensor> tensor_split(const Tensor& x, const Shape& indices, int64_t dim = 0);
/// Makes `{4}` a list of one position, not a number.
template <class Integer = int64_t>
std::vector<Tensor> tensor_split(const Tensor& x, std::initializer_list<Integer> indices,
                                 int64_t dim = 0) {
  return x.tensor_split(indices, dim);
}
/// Reads the number of sections from a 0-d int64 tensor, or the positions from a vector.
RETAPE_API std::vector<Tensor> tensor_split(const Tensor& x, const Tensor& indices_or_sections,
                                            int64_t dim = 0);
inline std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim = 0) {
  return x.chunk(chunks, dim);
}
inline std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0) { return x.unbind(dim); }
inline Tensor repeat(const Tensor& x, const Shape& repeats) { return x.repeat(repeats); }
inline Tensor tile(const Tensor& x, const Shape& repeats) { return x.tile(repeats); }
inline Tensor repeat_interleave(const Tensor& x, const Operand& repeats,
                                std::optional<int64_t> dim = {},
                                const RepeatInterleaveOptions& options = {}) {
  return x.repeat_interleave(repeats, dim, options);
}
inline Tensor flip(const Tensor& x, const Dims& dims) { return x.flip(dims); }
inline Tensor roll(const Tensor& x, const Shape& shifts, const Dims& dims = {}) {
  return x.roll(shifts, dims);
}
inline Tensor tril(const Tensor& x, int64_t diagonal = 0) { return x.tril(diagonal); }
inline Tensor triu(const Tensor& x, int64_t diagonal = 0) { return x.triu(diagonal); }
inline Tensor diag(const Tensor& x, int64_t diagonal = 0) { return x.diag(diagonal); }
/// A square matrix with all the elements along one diagonal.
inline Tensor diagflat(const Tensor& x, int64_t offset = 0) { return x.diagflat(offset); }
/// Reverses dim 1.
inline Tensor fliplr(const Tensor& x) { return x.fliplr(); }
/// Reverses dim 0.
inline Tensor flipud(const Tensor& x) { return x.flipud(); }
/// Turns `k` quarters, from the first of two dims toward the second.
inline Tensor rot90(const Tensor& x, int64_t k = 1, const Dims& dims = {0, 1}) {
  return x.rot90(k, dims);
}

/// The tensor itself if it has that many dims, and otherwise a view with further dims of size 1. A
/// vector of n elements gets the shape (1, n) or (1, n, 1), and a matrix a last dim.
RETAPE_API Tensor atleast_1d(const Tensor& x);
RETAPE_API Tensor atleast_2d(const Tensor& x);
RETAPE_API Tensor atleast_3d(const Tensor& x);
/// The same for each of several tensors.
RETAPE_API std::vector<Tensor> atleast_1d(const std::vector<Tensor>& tensors);
RETAPE_API std::vector<Tensor> atleast_2d(const std::vector<Tensor>& tensors);
RETAPE_API std::vector<Tensor> atleast_3d(const std::vector<Tensor>& tensors);

RETAPE_API Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
RETAPE_API Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);
RETAPE_API Tensor hstack(const std::vector<Tensor>& tensors);
RETAPE_API Tensor vstack(const std::vector<Tensor>& tensors);
/// Joins along dim 2, after atleast_3d.
RETAPE_API Tensor dstack(const std::vector<Tensor>& tensors);
/// Joins along dim 1, and takes a vector as a column.
RETAPE_API Tensor column_stack(const std::vector<Tensor>& tensors);

/// A matrix of zeros with the given ones along its diagonal. A vector is a row.
RETAPE_API Tensor block_diag(const std::vector<Tensor>& tensors);
/// A row for each way to take one element of each vector. A lone vector is returned as it is.
RETAPE_API Tensor cartesian_prod(const std::vector<Tensor>& tensors);

/// Views of the tensors in the shape that they all broadcast to.
RETAPE_API std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

/// Which dims the first two tensors run along: rows and columns, or columns and rows.
enum class GridIndexing : uint8_t { ij, xy };

struct MeshgridOptions {
  GridIndexing indexing = GridIndexing::ij;
};

RETAPE_API std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors,
                                        const MeshgridOptions& options = {});

}  // namespace retape
