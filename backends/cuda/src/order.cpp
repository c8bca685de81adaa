#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/reduction.h"

namespace retape::cuda_backend {
namespace {

constexpr int64_t first_run = 32;

void argsort(const Tensor& positions, const Tensor& rows, const kernels::SortOrder& order) {
  const OnDevice on(rows);
  const int64_t count = rows.numel();
  const int64_t length = rows.size(-1);
  const auto sort_step = [&](const Kernel& kernel, const Tensor& from, int64_t run) {
    Tensor entries = detail::make_empty({count / length, length, 2}, int64, rows.device());
    launch_over(on, kernel, count,
                gpu::SortArguments{static_cast<gpu::SortEntry*>(entries.data_ptr()),
                                   from.data_ptr(), count, length, run, order.descending});
    return entries;
  };
  Tensor entries = sort_step({"order.h", "SortRuns", rows.dtype()}, rows, first_run);
  for (int64_t run = first_run; run < length; run *= 2) {
    entries = sort_step({"order.h", "MergeRuns"}, entries, run);
  }
  const int64_t wanted = positions.size(-1);
  const Tensor found =
      kernels::direct::narrow(kernels::direct::select(entries, 2, 1), 1, order.skipped, wanted);
  kernels::direct::copy(kernels::direct::view(positions, found.shape()), found);
}

void search_sorted(const Tensor& positions, const Tensor& rows, const Tensor& values, bool right) {
  const int64_t row_count = rows.numel() / rows.size(-1);
  launch_over(
      OnDevice(rows), {"order.h", "SearchSorted", rows.dtype()}, values.numel(),
      gpu::SearchArguments{integers_of(positions), rows.data_ptr(), values.data_ptr(),
                           values.numel(), rows.size(-1), values.numel() / row_count, right});
}

}  // namespace

void install_order() {
  kernels::argsort.set(DeviceType::cuda, argsort);
  kernels::search_sorted.set(DeviceType::cuda, search_sorted);
}

}  // namespace retape::cuda_backend
