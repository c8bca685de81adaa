// Pointwise functions and copies.

#include "map.h"

#include <algorithm>
#include <complex>

#include "retape/kernels/pointwise.h"
#include "retape/pointwise/all.h"

namespace retape::cuda_backend {
namespace {

using kernels::PointwisePart;

/// Each mixture of dtypes is a kernel to compile, which a small map would not repay.
constexpr int64_t fewest_mixed_elements = 16384;

Kernel map_kernel(const char* name, PointwisePart part, auto... parameters) {
  Kernel kernel("map.h", name, part.function, part.part, parameters...);
  kernel.label = function_name(part.function);
  kernel.contraction = pointwise_contraction;
  return kernel;
}

void set_constants(gpu::Constant* constants, const Plan& plan) {
  for (int i = 1; i < plan.count; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    if (operand.on_host) constants[i] = constant_of(Scalar::load(operand.dtype, operand.data));
  }
}

/// Fills in a walk of 32-bit numbers, and returns whether they hold the plan.
bool narrow_walk(decltype(gpu::PacketMapArguments::walk)& walk, const Plan& plan) {
  if (!set_narrow_sizes(walk, {plan.sizes, static_cast<size_t>(plan.rank)})) return false;
  for (int i = 0; i < plan.count; ++i) {
    if (plan.operands[i].on_host) continue;
    walk.data[i] = reinterpret_cast<char*>(plan.operands[i].data);
    const auto stride_of = [&](int dim) { return plan.strides[dim][i]; };
    if (!set_narrow_strides(walk, i, plan.operands[i].dtype, stride_of)) return false;
  }
  return true;
}

/// Launches the kernel that moves packets and returns true, if the plan suits it.
bool map_packets(PointwisePart part, DType dtype, const Plan& plan) {
  int dtypes = 0;
  int64_t widest = 1;
  bool is_mixed = false;
  for (int i = 0; i < plan.count; ++i) {
    const DType stored = plan.operands[i].on_host ? dtype : plan.operands[i].dtype;
    dtypes |= static_cast<int>(stored) << 4 * i;
    widest = std::max(widest, element_size(stored));
    is_mixed = is_mixed || (i > 0 && stored != dtype);
  }
  const int lanes = gpu::packet_lanes(widest);
  gpu::PacketMapArguments arguments{};
  if ((plan.rank > 1 && plan.sizes[0] < lanes) ||
      (is_mixed && plan.numel < fewest_mixed_elements) || !narrow_walk(arguments.walk, plan) ||
      arguments.walk.strides[0][0] != 1) {
    return false;
  }
  set_constants(arguments.constants, plan);
  const OnDevice on(plan.device.index());
  launch(on, map_kernel("PacketMap", part, dtype, dtypes), packet_geometry(on, plan.numel, lanes),
         arguments);
  return true;
}

void map(PointwisePart part, DType dtype, const Plan& plan) {
  if (map_packets(part, dtype, plan)) return;
  const OnDevice on(plan.device.index());
  gpu::StridedMapArguments arguments{walk_of<gpu::max_map_operands>(plan), {}, {}};
  set_constants(arguments.constants, plan);
  for (int i = 0; i < plan.count; ++i)
    arguments.dtypes[i] = static_cast<int>(plan.operands[i].dtype);
  launch_over(on, map_kernel("StridedMap", part, kernels::compute_dtype(dtype)), plan.numel,
              arguments);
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
    arguments.planes.count /= plan.sizes[dim];
    arguments.planes.sizes[dim] = divisor_for(1);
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

const char* function_name(int function) {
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

void install_map() {
  kernels::map.set(DeviceType::cuda, map);
  kernels::copy.set(DeviceType::cuda, copy);
  kernels::arange.set(DeviceType::cuda, arange);
}

}  // namespace retape::cuda_backend
