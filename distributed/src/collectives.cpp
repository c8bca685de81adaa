#include <cmath>

#include "retape/autograd/grad_mode.h"
#include "retape/core/cuda.h"
#include "retape/distributed/detail/agreement.h"
#include "transfer.h"
#include "world.h"

namespace retape::distributed {
namespace {

using detail::Transfer;
using detail::World;

std::string_view name_of(ReduceOp op) {
  constexpr std::string_view names[] = {"sum", "avg", "product", "min", "max"};
  RETAPE_CHECK(op <= ReduceOp::max, ValueError, "all_reduce: {} is no ReduceOp",
               static_cast<int>(op));
  return names[static_cast<int>(op)];
}

void check_defined(std::string_view op, const Tensor& tensor) {
  RETAPE_CHECK(tensor.defined(), ValueError, "{}: the tensor is undefined", op);
}

// These checks run even with a single rank, so that a mistake shows before the program is run with
// several.
void check_writable(std::string_view op, const Tensor& tensor) {
  check_defined(op, tensor);
  RETAPE_CHECK(tensor.is_leaf(), AutogradError,
               "{}: it has no derivative, but the tensor is the result of a recorded op; pass its "
               "detach()",
               op);
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    RETAPE_CHECK(tensor.numel() == 0 || tensor.size(dim) == 1 || tensor.stride(dim) != 0,
                 ValueError, "{}: it writes in place, but the tensor is expanded; clone it", op);
  }
}

/// Checks that all ranks have reached this call with the same kind of tensor, then runs `work` and
/// returns its result.
template <class Work>
Tensor run_collective(std::string_view op, const Tensor& tensor, const Work& work) {
  World& world = *World::current();
  RETAPE_CHECK(!cuda::is_capturing(), DeviceError, "{}: a Graph cannot record it", op);
  const std::string call = fmt::format(
      "{} of {} {} on {}{}", op, brief(tensor.dtype()), brief(tensor.shape()),
      tensor.device().type(), world.has_transport_for(tensor.device()) ? "" : " through the host");
  detail::agree_on(call);
  return world.close_on_failure([&] { return work(call); });
}

Tensor reduced(const Tensor& values, ReduceOp op, std::string_view call) {
  if (op == ReduceOp::avg) {
    // Divided first, since the sum of 16-bit numbers may overflow.
    const Tensor share = values.to(detail::widened(values.dtype())).div(world_size());
    return reduced(share, ReduceOp::sum, call);
  }
  Tensor result = Transfer::all_reduce(values, op).finish(call);
  if (values.is_floating_point() && (op == ReduceOp::min || op == ReduceOp::max)) {
    // Whether the libraries keep a NaN depends on the order of the ranks.
    result.masked_fill_(reduced(values.isnan(), ReduceOp::max, call).to(bool_), NAN);
  }
  return result;
}

}  // namespace

void barrier() { detail::agree_on("barrier"); }

void all_reduce(const Tensor& tensor, ReduceOp op) {
  const std::string_view name = name_of(op);
  check_writable("all_reduce", tensor);
  RETAPE_CHECK(op != ReduceOp::avg || is_inexact(tensor.dtype()), DTypeError,
               "all_reduce: avg needs floating-point or complex numbers, got {}; use sum",
               tensor.dtype());
  RETAPE_CHECK(op <= ReduceOp::avg || !tensor.is_complex(), DTypeError,
               "all_reduce: {} has only sum and avg, got {}", tensor.dtype(), name);
  if (!World::current()) return;
  const NoGrad off;
  const Tensor values = tensor.is_complex() ? tensor.detach().view_as_real() : tensor.detach();
  values.copy_(run_collective(fmt::format("all_reduce ({})", name), tensor,
                              [&](std::string_view call) { return reduced(values, op, call); }));
}

void broadcast(const Tensor& tensor, int src) {
  check_writable("broadcast", tensor);
  RETAPE_CHECK(src >= 0 && src < world_size(), ValueError,
               "broadcast: there is no rank {} in a world of {}", src, world_size());
  if (!World::current()) return;
  const NoGrad off;
  const Tensor received = run_collective(
      fmt::format("broadcast (from {})", src), tensor,
      [&](std::string_view call) { return Transfer::broadcast(tensor, src).finish(call); });
  if (rank() != src) tensor.detach().copy_(received);
}

Tensor all_gather(const Tensor& tensor) {
  check_defined("all_gather", tensor);
  RETAPE_CHECK(tensor.dim() < max_rank, ShapeError,
               "all_gather: the result would have more than {} dims", max_rank);
  const NoGrad off;
  if (!World::current()) return tensor.detach().unsqueeze(0).clone(MemoryFormat::contiguous);
  const auto gather = [&](std::string_view call) {
    return Transfer::all_gather(tensor).finish(call);
  };
  return run_collective("all_gather", tensor, gather).to(tensor.device());
}

}  // namespace retape::distributed
