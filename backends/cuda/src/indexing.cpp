#include "retape/kernels/indexing.h"

#include <algorithm>

#include "faults.h"
#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/reduction.h"
#include "sort.h"
#include "transfer.h"

namespace retape::cuda_backend {
namespace {

using kernels::Combine;

bool indices_fit(const Plan& /*plan*/, int64_t /*size*/) { return false; }

void add_offsets(const Plan& plan, const kernels::IndexedDim& dim) {
  const OnDevice on(plan.device.index());
  launch_over(on, {"indexing.h", "AddOffsets"}, plan.numel,
              gpu::OffsetArguments{
                  walk_of<2>(plan),
                  dim.stride,
                  dim.wraps,
                  fault_record(on.device()),
                  {gpu::Fault::none, dim.op, 0, dim.dim, dim.size, gpu::Fault::bad_index}});
}

void take(const Plan& plan) {
  launch_over(OnDevice(plan.device.index()), {"indexing.h", "Take", plan.operands[0].dtype},
              plan.numel, gpu::MoveArguments{walk_of<3>(plan), nullptr, nullptr});
}

/// Whether writes to one cell may race, or be left to atomics.
bool may_be_unordered(DType dtype, Combine how) {
  if (how == Combine::multiply) return false;
  if (how != Combine::assign && (dtype == int32 || dtype == int64)) return true;
  if (cuda::is_deterministic()) return false;
  return how == Combine::assign || dtype == float32 || dtype == float64;
}

void put(const Plan& plan, Combine how) {
  const OnDevice on(plan.device.index());
  const DType dtype = plan.operands[0].dtype;
  gpu::MoveArguments arguments{walk_of<3>(plan), nullptr, nullptr};
  if (may_be_unordered(dtype, how)) {
    launch_over(on, {"indexing.h", "Put", dtype, how}, plan.numel, arguments);
    return;
  }
  const Tensor addresses = detail::make_empty(plan.numel, int64, plan.device);
  arguments.addresses = integers_of(addresses);
  launch_over(on, {"indexing.h", "PutAddresses", dtype}, plan.numel, arguments);
  const auto target_bytes = static_cast<int64_t>(plan.operands[0].storage->bytes());
  const Tensor order = order_of_indices(addresses, target_bytes / element_size(dtype));
  arguments.order = integers_of(order);
  launch_over(on, {"indexing.h", "OrderedPut", dtype, how}, plan.numel, arguments);
}

int64_t count_true(const Tensor& mask) {
  const Tensor total = detail::make_empty(1, int64, mask.device());
  kernels::reduce.on(mask)(pointwise::All::index_of<pointwise::Add>(),
                           {total, kernels::direct::view(mask, mask.numel()), {"nonzero", 0, 1}});
  int64_t count = 0;
  transfer(&count, Device(), total.data_ptr(), total.device(), sizeof count, true);
  return count;
}

void nonzero(const Tensor& result, const Tensor& mask) {
  const Tensor flags = kernels::direct::view(mask, {1, mask.numel(), 1});
  const Tensor running_count = detail::make_like(flags, int64);
  kernels::scan.on(mask)(running_count, {}, kernels::direct::converted(flags, int64), false);
  gpu::NonzeroArguments arguments{
      integers_of(result),          static_cast<const unsigned char*>(mask.data_ptr()),
      integers_of(running_count),   mask.numel(),
      static_cast<int>(mask.dim()), {}};
  std::ranges::copy(mask.shape(), arguments.sizes);
  launch_over(OnDevice(mask), {"indexing.h", "Nonzero"}, mask.numel(), arguments);
}

}  // namespace

void install_indexing() {
  kernels::indices_fit.set(DeviceType::cuda, indices_fit);
  kernels::add_offsets.set(DeviceType::cuda, add_offsets);
  kernels::take.set(DeviceType::cuda, take);
  kernels::put.set(DeviceType::cuda, put);
  kernels::count_true.set(DeviceType::cuda, count_true);
  kernels::nonzero.set(DeviceType::cuda, nonzero);
}

}  // namespace retape::cuda_backend
