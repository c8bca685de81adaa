#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/pointwise.h"
#include "retape/kernels/reduction.h"

namespace retape::cuda_backend {
namespace {

using kernels::ReductionPlan;

constexpr int64_t max_pieces = 65535;

/// Points one operand of the kept walk at partial results, which lie in the walk's order.
void use_partials(gpu::Walk<2>& kept, int operand, const Tensor& partials) {
  kept.data[operand] = static_cast<char*>(partials.data_ptr());
  int64_t stride = gpu::partial_bytes;
  for (int d = 0; d < kept.rank; stride *= kept.sizes[d++]) kept.strides[d][operand] = stride;
}

// Long reductions are cut into pieces, whose partial results are then reduced in their turn.
void fold(const Kernel& kernel, Device device, gpu::ReduceArguments arguments) {
  const OnDevice on(device.index());
  const int64_t length = arguments.reduced.count;
  arguments.by_columns =
      arguments.kept.sizes[0] > 1 &&
      (arguments.kept.strides[0][1] < arguments.reduced.strides[0][0] || length == 1);
  const TeamLayout teams(arguments.kept.count, length, arguments.by_columns);
  arguments.piece = ceil_div(teams.share, teams.pieces(max_pieces)) * teams.size;
  const int64_t pieces = ceil_div(length, arguments.piece);
  if (pieces == 1) {
    launch(on, kernel, teams.geometry(on), arguments);
    return;
  }
  const int64_t stride = arguments.kept.count * gpu::partial_bytes;
  const Tensor partials = detail::make_empty({pieces, stride}, uint8, device);
  gpu::ReduceArguments first = arguments;
  use_partials(first.kept, 0, partials);
  first.piece_stride = stride;
  launch(on, kernel, teams.geometry(on, pieces), first);

  use_partials(arguments.kept, 1, partials);
  arguments.reduced = {
      .count = pieces, .rank = 1, .sizes = {pieces}, .strides = {{stride}}, .data = {}};
  arguments.reads_partials = true;
  fold(kernel, device, arguments);
}

void fold(const Kernel& kernel, const ReductionPlan& plan) {
  gpu::ReduceArguments arguments{};
  arguments.kept = walk_of<2>(plan.kept);
  arguments.reduced = walk_of<1>(plan.reduced);
  arguments.result_dtype = static_cast<int>(plan.kept.operands[0].dtype);
  fold(kernel, plan.kept.device, arguments);
}

void reduce(int function, const ReductionPlan& plan) {
  const Plan::Operand* operands = plan.kept.operands;
  fold({"reduce.h", "Reduce", function, operands[1].dtype,
        kernels::compute_dtype(operands[0].dtype)},
       plan);
}

void arg_extreme(const Tensor& positions, const Tensor& rows, bool largest) {
  fold({"reduce.h", "ArgExtreme", rows.dtype(), largest},
       ReductionPlan(positions, rows, detail::DimSet("argmax", -1, rows.dim())));
}

}  // namespace

void install_reduce() {
  kernels::reduce.set(DeviceType::cuda, reduce);
  kernels::arg_extreme.set(DeviceType::cuda, arg_extreme);
}

}  // namespace retape::cuda_backend
