#include "transfer.h"

#include <tuple>

#include "retape/core/make.h"
#include "world.h"

namespace retape::detail {
namespace {

using Kind = kernels::Collective::Kind;

int64_t bytes_of(const Tensor& tensor) { return tensor.numel() * tensor.element_size(); }

Device transport_device_of(const Tensor& tensor) {
  return World::current()->has_transport_for(tensor.device()) ? tensor.device() : Device();
}

Tensor as_sent(const Tensor& tensor) {
  return tensor.detach().to(transport_device_of(tensor)).contiguous();
}

// MPI has no 16-bit floats, and its sums of narrow integers saturate on some processors.
DType reducible(DType dtype, Device device) {
  if (dtype < int32) return int32;
  return device.is_cpu() ? widened(dtype) : dtype;
}

}  // namespace

Transfer Transfer::all_reduce(const Tensor& tensor, distributed::ReduceOp op) {
  const Tensor from = as_sent(tensor).to(reducible(tensor.dtype(), transport_device_of(tensor)));
  return {{Kind::all_reduce, nullptr, nullptr, from.numel(), from.dtype(), op},
          from,
          make_empty(from.shape(), from.dtype(), from.device())};
}

Transfer Transfer::broadcast(const Tensor& tensor, int root) {
  return {{.kind = Kind::broadcast, .from = {}, .to = {}, .count = bytes_of(tensor), .root = root},
          Tensor(),
          root == distributed::rank()
              ? as_sent(tensor)
              : make_empty(tensor.shape(), tensor.dtype(), transport_device_of(tensor))};
}

Transfer Transfer::all_gather(const Tensor& tensor) {
  Shape stacked = {distributed::world_size()};
  stacked.append(tensor.shape().begin(), tensor.shape().end());
  return {{Kind::all_gather, nullptr, nullptr, bytes_of(tensor)},
          as_sent(tensor),
          make_empty(stacked, tensor.dtype(), transport_device_of(tensor))};
}

Transfer::Transfer(kernels::Collective collective, Tensor from, Tensor to)
    : in_flight_(new InFlight{std::move(from), std::move(to)}) {
  if (collective.count == 0) return;
  collective.from = in_flight_->from.defined() ? in_flight_->from.data_ptr() : nullptr;
  collective.to = in_flight_->to.data_ptr();
  kernels::Transport& transport = World::current()->transport_for(in_flight_->to.device());
  in_flight_->request.reset(transport.start(collective));
}

// A running collective cannot be cancelled, so its buffers are leaked rather than freed.
Transfer::~Transfer() {
  if (in_flight_ && in_flight_->request) std::ignore = in_flight_.release();
}

bool Transfer::poll() {
  if (in_flight_->request && !in_flight_->request->is_done()) return false;
  in_flight_->request.reset();
  in_flight_->from = Tensor();
  return true;
}

Tensor Transfer::finish(std::string_view call) {
  if (in_flight_->request) {
    World::current()->wait(*in_flight_->request, bytes_of(in_flight_->to), call);
    in_flight_->request.reset();
  }
  in_flight_->from = Tensor();
  return std::move(in_flight_->to);
}

}  // namespace retape::detail
