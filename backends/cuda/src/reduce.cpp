#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/pointwise.h"
#include "retape/kernels/reduction.h"

namespace retape::cuda_backend {
namespace {

using kernels::ReductionPlan;

/// The kernels that load packets are more to compile, which a small reduction would not repay.
constexpr int64_t fewest_packed_elements = 4096;

/// Points one operand of the kept walk at partial results, which lie in the walk's order.
void use_partials(gpu::Walk<2>& kept, int operand, const Tensor& partials) {
  kept.data[operand] = static_cast<char*>(partials.data_ptr());
  int64_t stride = gpu::partial_bytes;
  for (int d = 0; d < kept.rank; stride *= kept.sizes[d++].value) kept.strides[d][operand] = stride;
}

/// Makes a walk's inner dim count packets, and returns how many elements it has.
template <int Operands>
int64_t count_packets(gpu::Walk<Operands>& walk, int lanes) {
  const int64_t run = walk.sizes[0].value;
  walk.sizes[0] = divisor_for(ceil_div(run, lanes));
  walk.count = walk.count / run * walk.sizes[0].value;
  for (gpu::Int64& stride : walk.strides[0]) stride *= lanes;
  return run;
}

// Long reductions are cut into pieces, whose partial results are then reduced in their turn.
// `element_bytes` is 0 for those. The kernel's first parameter, what it reads, is chosen here.
void fold(Kernel kernel, Device device, gpu::ReduceArguments whole, int64_t element_bytes) {
  const OnDevice on(device.index());
  whole.by_columns =
      whole.kept.sizes[0].value > 1 &&
      (whole.kept.strides[0][1] < whole.reduced.strides[0][0] || whole.reduced.count == 1);
  const int64_t stride = whole.by_columns ? whole.kept.strides[0][1] : whole.reduced.strides[0][0];
  const int64_t run = (whole.by_columns ? whole.kept.sizes : whole.reduced.sizes)[0].value;
  const int lanes = gpu::packet_lanes(element_bytes);
  gpu::ReductionReads reads = whole.by_columns ? gpu::column_packets : gpu::row_packets;
  if (element_bytes == 0) {
    reads = gpu::partial_results;
  } else if (stride != element_bytes || run < int64_t{2} * lanes ||
             whole.kept.count * whole.reduced.count < fewest_packed_elements) {
    reads = gpu::single_elements;
  }
  kernel.parameters[0] = reads;
  const auto as_read = [&](gpu::ReduceArguments a) {
    if (reads == gpu::row_packets) a.run = count_packets(a.reduced, lanes);
    if (reads == gpu::column_packets) a.run = count_packets(a.kept, lanes);
    return a;
  };

  gpu::ReduceArguments first = as_read(whole);
  const TeamLayout teams(first.kept.count, first.reduced.count, whole.by_columns);
  first.piece = ceil_div(teams.share, teams.pieces()) * teams.size;
  const int64_t pieces = ceil_div(first.reduced.count, first.piece);
  if (pieces == 1) return launch(on, kernel, teams.geometry(on), first);

  first.piece_stride = whole.kept.count * gpu::partial_bytes;
  const Tensor partials = detail::make_empty({pieces, first.piece_stride}, uint8, device);
  gpu::ReduceArguments into_partials = whole;
  use_partials(into_partials.kept, 0, partials);
  first.kept = as_read(into_partials).kept;
  launch(on, kernel, teams.geometry(on, pieces), first);

  use_partials(whole.kept, 1, partials);
  whole.reduced = {.count = pieces,
                   .rank = 1,
                   .sizes = {divisor_for(pieces)},
                   .strides = {{first.piece_stride}},
                   .data = {}};
  fold(kernel, device, whole, 0);
}

void fold(const Kernel& kernel, const ReductionPlan& plan, const ranges::PowerSum& how = {}) {
  gpu::ReduceArguments arguments{};
  arguments.how = how;
  arguments.kept = walk_of<2>(plan.kept);
  arguments.reduced = walk_of<1>(plan.reduced);
  arguments.result_dtype = static_cast<int>(plan.kept.operands[0].dtype);
  fold(kernel, plan.kept.device, arguments, element_size(plan.kept.operands[1].dtype));
}

void reduce(int function, const ReductionPlan& plan) {
  const Plan::Operand* operands = plan.kept.operands;
  fold({"reduce.h", "Reduce", gpu::single_elements, function, operands[1].dtype,
        kernels::compute_dtype(operands[0].dtype)},
       plan);
}

void mean(const ReductionPlan& plan) {
  fold({"reduce.h", "Mean", gpu::single_elements, plan.kept.operands[1].dtype}, plan,
       {.p = 1, .divisor = static_cast<double>(plan.reduced.numel)});
}

void power_sum(const ReductionPlan& plan, const ranges::PowerSum& how) {
  fold({"reduce.h", "SumPowers", gpu::single_elements, plan.kept.operands[1].dtype,
        how.p == 1 || how.p == 2 ? how.p : 0},
       plan, how);
}

void arg_extreme(const Tensor& positions, const Tensor& rows, bool largest) {
  fold({"reduce.h", "ArgExtreme", gpu::single_elements, rows.dtype(), largest},
       ReductionPlan(positions, rows, detail::DimSet("argmax", -1, rows.dim())));
}

}  // namespace

void install_reduce() {
  kernels::reduce.set(DeviceType::cuda, reduce);
  kernels::mean.set(DeviceType::cuda, mean);
  kernels::power_sum.set(DeviceType::cuda, power_sum);
  kernels::arg_extreme.set(DeviceType::cuda, arg_extreme);
}

}  // namespace retape::cuda_backend
