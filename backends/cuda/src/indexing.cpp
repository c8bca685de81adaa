#include "retape/kernels/indexing.h"

#include <algorithm>

#include "faults.h"
#include "launch.h"
#include "retape/core/make.h"

namespace retape::cuda_backend {
namespace {

bool indices_fit(const Plan& /*plan*/, int64_t /*size*/) { return false; }

void add_offsets(const Plan& plan, const kernels::IndexedDim& dim) {
  const OnDevice on(plan.device.index());
  launch_over(on, {"indexing.h", "AddOffsets"}, plan.numel,
              gpu::OffsetArguments{walk_of<2>(plan),
                                   dim.stride,
                                   dim.wraps,
                                   fault_record(on.device()),
                                   {gpu::Fault::none, dim.op, 0, dim.dim, dim.size, false}});
}

void take(const Plan& plan) {
  launch_over(OnDevice(plan.device.index()), {"indexing.h", "Take", plan.operands[0].dtype},
              plan.numel, gpu::MoveArguments{walk_of<3>(plan), nullptr, nullptr});
}

/// Whether writes to one cell may race, or be left to atomics.
bool may_be_unordered(DType dtype, ScatterReduce reduce) {
  if (reduce == ScatterReduce::multiply) return false;
  if (reduce == ScatterReduce::add && (dtype == int32 || dtype == int64)) return true;
  if (cuda::is_deterministic()) return false;
  return reduce == ScatterReduce::none || dtype == float32 || dtype == float64;
}

void put(const Plan& plan, ScatterReduce reduce) {
  const OnDevice on(plan.device.index());
  const DType dtype = plan.operands[0].dtype;
  gpu::MoveArguments arguments{walk_of<3>(plan), nullptr, nullptr};
  if (may_be_unordered(dtype, reduce)) {
    launch_over(on, {"indexing.h", "Put", dtype, reduce}, plan.numel, arguments);
    return;
  }
  const Tensor addresses = detail::make_empty(plan.numel, int64, plan.device);
  arguments.addresses = integers_of(addresses);
  launch_over(on, {"indexing.h", "PutAddresses", dtype}, plan.numel, arguments);
  const Tensor order = addresses.argsort(0, {.stable = true});
  arguments.order = integers_of(order);
  launch_over(on, {"indexing.h", "OrderedPut", dtype, reduce}, plan.numel, arguments);
}

Tensor nonzero(const Tensor& mask) {
  const Tensor running_count = mask.view(-1).cumsum(0);
  const auto count = running_count.select(0, -1).item<int64_t>();
  Tensor result = detail::make_strided({count, mask.dim()}, {1, std::max<int64_t>(count, 1)}, int64,
                                       mask.device());
  if (result.numel() == 0) return result;
  gpu::NonzeroArguments arguments{
      integers_of(result),          static_cast<const unsigned char*>(mask.data_ptr()),
      integers_of(running_count),   mask.numel(),
      static_cast<int>(mask.dim()), {}};
  std::ranges::copy(mask.shape(), arguments.sizes);
  launch_over(OnDevice(mask), {"indexing.h", "Nonzero"}, mask.numel(), arguments);
  return result;
}

}  // namespace

void install_indexing() {
  kernels::indices_fit.set(DeviceType::cuda, indices_fit);
  kernels::add_offsets.set(DeviceType::cuda, add_offsets);
  kernels::take.set(DeviceType::cuda, take);
  kernels::put.set(DeviceType::cuda, put);
  kernels::nonzero.set(DeviceType::cuda, nonzero);
}

}  // namespace retape::cuda_backend
