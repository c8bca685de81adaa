// Copies that move elements about, or keep a triangle or a diagonal of them.

#include <algorithm>
#include <cstdlib>

#include "composition.h"
#include "families.h"
#include "retape/kernels/pointwise.h"
#include "retape/ops/attributes.h"
#include "retape/ops/linalg.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

struct Flip {
  static constexpr const char* name = "flip";
  static constexpr bool linear = true;
  Dims dims;

  Tensor forward(const Tensor& x) const {
    const detail::DimSet flipped(name, dims, x.dim());
    Tensor result = empty_like(x);
    if (x.numel() == 0) return result;
    // Only the copy kernel sees this layout, the one place where strides are negative.
    detail::Layout backwards(x);
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (!flipped.contains(d)) continue;
      backwards.offset += (x.size(d) - 1) * x.stride(d);
      backwards.strides[d] = -x.stride(d);
    }
    const Tensor source = backwards.over(x);
    kernels::copy.on(x)(kernels::Plan(x.shape(), InputList(result, source)));
    return result;
  }
  TensorList backward(const Context& c) const { return c.grad().flip(dims); }
  TensorList batch(const BatchContext& b) const {
    Dims shifted;
    for (const int64_t dim : dims) shifted.push_back(b.dim(name, dim));
    return b.sample(0).dim() == 0 ? b.input(0).clone() : b.input(0).flip(shifted);
  }
  void attributes(AttributeVisitor& a) const { a("dims", dims); }
};

template <bool Lower>
struct Triangle {
  static constexpr const char* name = Lower ? "tril" : "triu";
  static constexpr bool linear = true;
  int64_t diagonal;

  Tensor forward(const Tensor& x) const { return x.masked_fill(outside(x), 0); }
  void update(const Tensor& x) const { x.masked_fill_(outside(x), 0); }
  TensorList backward(const Context& c) const { return call(*this, c.grad()); }
  TensorList batch(const BatchContext& b) const {
    return b.sample(0).dim() < 2 ? TensorList() : call_for(b, *this, InputList(b.input(0)));
  }

  Tensor outside(const Tensor& x) const {
    RETAPE_CHECK(x.dim() >= 2, ShapeError, "{}: expected at least 2 dims, got shape {}", name,
                 x.shape());
    if (x.numel() == 0) return x.new_zeros({}, {.dtype = bool_});
    const int64_t first = std::clamp(diagonal, -x.size(-2), x.size(-1));
    // float32 compares fastest, and holds integers exactly up to 2^24.
    const DType dtype = x.size(-2) + x.size(-1) <= 1 << 24 ? float32 : int64;
    const Tensor edge =
        arange(first, first + x.size(-2), {.device = x.device()}).to(dtype).unsqueeze(1);
    const Tensor columns = arange(x.size(-1), {.device = x.device()}).to(dtype);
    return Lower ? columns > edge : columns < edge;
  }
  void attributes(AttributeVisitor& a) const { a("diagonal", diagonal); }
};

Tensor rolled(const Tensor& x, int64_t shift, int64_t dim) {
  const int64_t d = detail::existing_dim("roll", x, dim);
  if (x.numel() == 0) return x.clone();
  const int64_t size = x.size(d);
  const int64_t wrapped = shift % size < 0 ? shift % size + size : shift % size;
  const std::vector<Tensor> parts = x.split({size - wrapped, wrapped}, d);
  return wrapped == 0 ? cat({x}) : cat({parts[1], parts[0]}, d);
}

int64_t side_for(const char* op, int64_t count, int64_t diagonal) {
  RETAPE_CHECK(count <= INT32_MAX && diagonal >= -INT32_MAX && diagonal <= INT32_MAX, ShapeError,
               "{}: {} elements on diagonal {} need too large a matrix", op, count, diagonal);
  return count + std::abs(diagonal);
}

struct DiagEmbed {
  static constexpr const char* name = "diag_embed";
  static constexpr bool linear = true;
  int64_t offset;
  int64_t dim1;
  int64_t dim2;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(x.dim() >= 1, ShapeError, "diag_embed: expected at least 1 dim, got shape {}",
                 x.shape());
    const int64_t rank = x.dim() + 1;
    const detail::DimSet of_matrix(name, {dim1, dim2}, rank);
    const int64_t side = side_for(name, x.size(-1), offset);
    Shape shape;
    for (int64_t d = 0, next = 0; d < rank; ++d) {
      shape.push_back(of_matrix.contains(d) ? side : x.size(next++));
    }
    Tensor result = x.new_zeros(shape);
    result.diagonal(offset, dim1, dim2).copy_(x);
    return result;
  }
  // A copy, since a view would keep the whole matrix alive.
  TensorList backward(const Context& c) const {
    return c.grad().diagonal(offset, dim1, dim2).clone(MemoryFormat::contiguous);
  }
  TensorList batch(const BatchContext& b) const {
    const int64_t rank = b.sample(0).dim() + 1;
    if (rank == 1) return {};
    return diag_embed(b.input(0), offset, 1 + detail::wrap_dim(name, dim1, rank),
                      1 + detail::wrap_dim(name, dim2, rank));
  }
  void attributes(AttributeVisitor& a) const {
    a("offset", offset);
    a("dim1", dim1);
    a("dim2", dim2);
  }
};

}  // namespace

Tensor Tensor::flip(const Dims& dims) const { return call(Flip{dims}, *this); }

Tensor Tensor::fliplr() const {
  RETAPE_CHECK(dim() >= 2, ShapeError, "fliplr: expected at least 2 dims, got shape {}", shape());
  return flip(1);
}

Tensor Tensor::flipud() const {
  RETAPE_CHECK(dim() >= 1, ShapeError, "flipud: expected at least 1 dim, got shape {}", shape());
  return flip(0);
}

Tensor Tensor::rot90(int64_t k, const Dims& dims) const {
  RETAPE_CHECK(dim() >= 2 && dims.size() == 2, ShapeError,
               "rot90: expected two dims of a tensor, got shape {} and dims {}", shape(), dims);
  const detail::DimSet each_once("rot90", dims, dim());
  const int64_t quarters = (k % 4 + 4) % 4;
  if (quarters == 0) return clone(MemoryFormat::contiguous);
  if (quarters == 2) return flip(dims);
  return flip(dims[quarters == 1 ? 1 : 0]).transpose(dims[0], dims[1]);
}

Tensor Tensor::roll(const Shape& shifts, const Dims& dims) const {
  const auto body = [=](const Tensor& x) -> Tensor {
    RETAPE_CHECK(shifts.size() == std::max<int64_t>(dims.size(), 1), ShapeError,
                 "roll: expected a shift for each dim, or one shift and no dims; got shifts {} and "
                 "dims {}",
                 shifts, dims);
    if (dims.empty()) return rolled(x.flatten(), shifts[0], 0).view(x.shape());
    Tensor result = x;
    for (int64_t i = 0; i < dims.size(); ++i) result = rolled(result, shifts[i], dims[i]);
    return result;
  };
  return detail::composed<"roll">(body, *this);
}

Tensor Tensor::tril(int64_t diagonal) const { return call(Triangle<true>{diagonal}, *this); }

const Tensor& Tensor::tril_(int64_t diagonal) const {
  return call_in_place(Triangle<true>{diagonal}, *this);
}

Tensor Tensor::triu(int64_t diagonal) const { return call(Triangle<false>{diagonal}, *this); }

const Tensor& Tensor::triu_(int64_t diagonal) const {
  return call_in_place(Triangle<false>{diagonal}, *this);
}

Tensor Tensor::diag(int64_t diagonal) const {
  const auto body = [=](const Tensor& x) -> Tensor {
    RETAPE_CHECK(x.dim() == 1 || x.dim() == 2, ShapeError,
                 "diag: expected 1 or 2 dims, got shape {}", x.shape());
    if (x.dim() == 2) return x.diagonal(diagonal).clone(MemoryFormat::contiguous);
    side_for("diag", x.numel(), diagonal);
    return diag_embed(x, diagonal);
  };
  return detail::composed<"diag">(body, *this);
}

Tensor Tensor::diagflat(int64_t offset) const {
  side_for("diagflat", numel(), offset);
  return diag_embed(flatten(), offset);
}

Tensor diag_embed(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  return call(DiagEmbed{offset, dim1, dim2}, input);
}

void detail::register_rearrange_ops() {
  OpFamily("shape").add<Flip, Triangle<true>, Triangle<false>, DiagEmbed>().add_composites(
      {"fliplr", "flipud", "rot90", "roll", "diag", "diagflat"});
}

}  // namespace retape
