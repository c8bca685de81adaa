// Pointwise functions and copies.

#include <algorithm>
#include <complex>

#include "launch.h"
#include "retape/kernels/pointwise.h"
#include "retape/pointwise/all.h"

namespace retape::cuda_backend {
namespace {

using kernels::PointwisePart;

const char* name_of(int function) {
  static constexpr auto names = []<class... Functions>(pointwise::List<Functions...>) {
    return std::array{Functions::name...};
  }(pointwise::All());
  return function == gpu::identity ? "copy" : names[function];
}

gpu::Constant constant_of(const Scalar& number) {
  gpu::Constant constant{};
  std::complex<double> value;
  number.store(complex128, &value);
  if (!is_inexact(number.dtype())) number.store(int64, &constant.integer);
  return {constant.integer, value.real(), value.imag()};
}

void set_constants(gpu::Constant* constants, const Plan& plan) {
  for (int i = 1; i < plan.count; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    if (operand.on_host) constants[i] = constant_of(Scalar::load(operand.dtype, operand.data));
  }
}

int64_t lanes_for(const Plan& plan, DType dtype) {
  return gpu::packet_lanes(std::max(element_size(dtype), element_size(plan.operands[0].dtype)));
}

bool repeats(const Plan& plan, int operand) {
  return plan.operands[operand].on_host || plan.strides[0][operand] == 0;
}

bool is_flat(const Plan& plan, DType dtype) {
  for (int i = 0; i < plan.count; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    if (i > 0 && !operand.on_host && operand.dtype != dtype) return false;
    if (i > 0 && repeats(plan, i)) continue;
    const int64_t size = element_size(operand.dtype);
    const auto address = reinterpret_cast<uintptr_t>(operand.data);
    if (plan.strides[0][i] != size || address % (size * lanes_for(plan, dtype)) != 0) return false;
  }
  return plan.rank == 1;
}

void map(PointwisePart part, DType dtype, const Plan& plan) {
  const OnDevice on(plan.device.index());
  if (is_flat(plan, dtype)) {
    gpu::FlatMapArguments arguments{};
    arguments.count = plan.numel;
    set_constants(arguments.constants, plan);
    for (int i = 0; i < plan.count; ++i) {
      if (!plan.operands[i].on_host)
        arguments.data[i] = reinterpret_cast<char*>(plan.operands[i].data);
      arguments.repeats[i] = repeats(plan, i);
    }
    Kernel kernel("map.h", "FlatMap", part.function, part.part, dtype, plan.operands[0].dtype);
    kernel.label = name_of(part.function);
    launch_over(on, kernel, ceil_div(plan.numel, lanes_for(plan, dtype)), arguments);
    return;
  }
  gpu::StridedMapArguments arguments{walk_of<gpu::max_map_operands>(plan), {}, {}};
  set_constants(arguments.constants, plan);
  for (int i = 0; i < plan.count; ++i)
    arguments.dtypes[i] = static_cast<int>(plan.operands[i].dtype);
  Kernel kernel("map.h", "StridedMap", part.function, part.part, kernels::compute_dtype(dtype));
  kernel.label = name_of(part.function);
  launch_over(on, kernel, plan.numel, arguments);
}

/// Launches a tiled transposition and returns true, if the copy is one that tiles suit.
bool copy_in_tiles(const Plan& plan) {
  const DType dtype = plan.operands[0].dtype;
  int across = 1;
  while (across < plan.rank && plan.strides[across][1] != element_size(dtype)) ++across;
  if (across == plan.rank || plan.operands[1].dtype != dtype ||
      std::min(plan.sizes[0], plan.sizes[across]) < gpu::tile_size / 2) {
    return false;
  }
  gpu::TransposeArguments arguments{walk_of<2>(plan), {}, {}};
  int64_t tiles = 1;
  for (const int side : {0, 1}) {
    const int dim = side == 0 ? 0 : across;
    arguments.sizes[side] = plan.sizes[dim];
    std::copy_n(plan.strides[dim], 2, arguments.strides[side]);
    arguments.planes.count /= std::exchange(arguments.planes.sizes[dim], 1);
    tiles *= ceil_div(plan.sizes[dim], gpu::tile_size);
  }
  const OnDevice on(plan.device.index());
  launch(on, {"map.h", "Transpose", dtype},
         {grid_size(on, tiles * arguments.planes.count),
          dim3(gpu::tile_size, gpu::max_threads / gpu::tile_size)},
         arguments);
  return true;
}

void copy(const Plan& plan) {
  if (!copy_in_tiles(plan)) map({gpu::identity, 0}, plan.operands[1].dtype, plan);
}

void arange(const Tensor& result, const Scalar& start, const Scalar& step) {
  const auto as_element = [&](const Scalar& number) {
    return constant_of(result.dtype() == int64 ? Scalar(number.to<int64_t>()) : number);
  };
  launch_over(
      OnDevice(result), {"map.h", "Arange", result.dtype()}, result.numel(),
      gpu::ArangeArguments{result.data_ptr(), result.numel(), as_element(start), as_element(step)});
}

}  // namespace

void install_map() {
  kernels::map.set(DeviceType::cuda, map);
  kernels::copy.set(DeviceType::cuda, copy);
  kernels::arange.set(DeviceType::cuda, arange);
}

}  // namespace retape::cuda_backend
