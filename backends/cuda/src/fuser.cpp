// A chain becomes the source of one kernel. Sizes, strides and numbers are its arguments, so other
// shapes use the same code.

#include "fuser.h"

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "kernels/chain_arguments.h"
#include "map.h"
#include "retape/kernels/chain.h"

namespace retape::cuda_backend {
namespace {

using kernels::Chain;

static_assert(Chain::copy == gpu::identity && sizeof(gpu::ChainArguments) <= 4096);

/// A longer chain saves little more, and NVRTC's time grows with its length.
constexpr size_t max_chain_instructions = 64;

/// An operand's place in the arguments: among the numbers if it is on the host, or else in the
/// walk.
int slot_of(const Chain& chain, int operand) {
  return static_cast<int>(
      std::ranges::count(chain.operands.begin(), chain.operands.begin() + operand,
                         chain.operands[operand].on_host, &Chain::Operand::on_host));
}

int64_t numbers_in(const Chain& chain) {
  return std::ranges::count(chain.operands, true, &Chain::Operand::on_host);
}

/// Returns false if the kernel's arguments cannot describe the chain's walk.
bool set_walk(decltype(gpu::ChainArguments::walk)& walk, const Chain& chain) {
  const Shape sizes = chain.sizes.empty() ? Shape::filled(1, 1) : chain.sizes;
  if (!set_narrow_sizes(walk, {sizes.begin(), sizes.end()})) return false;
  for (int i = 0; i < std::ssize(chain.operands); ++i) {
    const Chain::Operand& operand = chain.operands[i];
    const auto stride_of = [&](int dim) { return chain.sizes.empty() ? 0 : operand.strides[dim]; };
    if (!operand.on_host && !set_narrow_strides(walk, slot_of(chain, i), operand.dtype, stride_of))
      return false;
  }
  return true;
}

/// As many as gpu::Stretch can move of every operand.
int lanes_of(const Chain& chain, const decltype(gpu::ChainArguments::walk)& walk) {
  int lanes = gpu::packet_lanes(1);
  if (walk.rank > 1) lanes = std::min<int>(lanes, std::bit_floor<unsigned>(walk.sizes[0].value));
  for (const Chain::Operand& operand : chain.operands) {
    if (!operand.on_host) lanes = std::min(lanes, gpu::packet_lanes(element_size(operand.dtype)));
  }
  const bool stores_with_gaps = std::ranges::any_of(chain.instructions, [&](const auto& each) {
    return each.stores_to >= 0 && walk.strides[0][slot_of(chain, each.stores_to)] != 1;
  });
  return stores_with_gaps ? 1 : lanes;
}

/// All loads come first, so that a thread waits for memory once.
std::string source_of(const Chain& chain, int lanes) {
  const auto number = [](DType dtype) { return static_cast<int>(dtype); };
  std::vector<bool> is_loaded(chain.operands.size());
  std::string loads;
  std::string work;
  for (int position = 0; const Chain::Instruction& instruction : chain.instructions) {
    std::string inputs;
    for (const int input : instruction.inputs) {
      const int k = input < 0 ? ~input : input;
      inputs += fmt::format("{}{}{}", inputs.empty() ? "" : ", ", input < 0 ? 'x' : 'v', k);
      if (input >= 0 || is_loaded[k]) continue;
      is_loaded[k] = true;
      const int slot = slot_of(chain, k);
      loads += chain.operands[k].on_host
                   ? fmt::format("    const Number x{}{{a.constants[{}]}};\n", k, slot)
                   : fmt::format("    const auto x{} = at.load<{}, Element<{}>>();\n", k, slot,
                                 number(chain.operands[k].dtype));
    }
    auto [function, part] = instruction.part;
    DType dtype = instruction.dtype;
    if (const int input = instruction.inputs[0]; function == Chain::copy) {
      part = 0;
      dtype = input < 0 ? chain.operands[~input].dtype : chain.instructions[input].result;
    }
    work += fmt::format("    [[maybe_unused]] const auto v{} = apply<{}, {}, {}, {}>({});  // {}\n",
                        position, function, part, number(dtype), number(instruction.result), inputs,
                        function_name(function));
    if (instruction.stores_to >= 0) {
      work +=
          fmt::format("    at.store<{}>(v{});\n", slot_of(chain, instruction.stores_to), position);
    }
    ++position;
  }
  return fmt::format(
      "#include \"chain.h\"\n"
      "using namespace retape::gpu;\n"
      "struct Chosen : Chain<Chosen, {}, {}> {{\n"
      "  static void compute(const Arguments& a, const At& at) {{\n{}{}  }}\n"
      "}};\n",
      std::ssize(chain.operands) - numbers_in(chain), lanes, loads, work);
}

class ChainKernel final : public kernels::Fused {
 public:
  ChainKernel(const Chain& chain, const gpu::ChainArguments& arguments)
      : device_(chain.device.index()),
        lanes_(lanes_of(chain, arguments.walk)),
        operands_(chain.operands),
        arguments_(arguments),
        kernel_(load_source(
            fmt::format("Chain_{}", function_name(chain.instructions.back().part.function)),
            source_of(chain, lanes_), sizeof arguments, card(device_).capability,
            pointwise_contraction)) {}

  void run(std::byte* const* addresses) const override {
    gpu::ChainArguments arguments = arguments_;
    gpu::Constant* number = arguments.constants;
    char** data = arguments.walk.data;
    for (const Chain::Operand& operand : operands_) {
      std::byte* address = *addresses++;
      if (operand.on_host) {
        *number++ = constant_of(Scalar::load(operand.dtype, address));
      } else {
        *data++ = reinterpret_cast<char*>(address);
      }
    }
    const OnDevice on(device_);
    const auto [grid, block] = packet_geometry(on, arguments.walk.count, lanes_);
    void* list[] = {&arguments};
    check(cudaLaunchKernel(kernel_, grid, block, list, 0, on.stream()), "Chain");
  }

 private:
  int device_;
  int lanes_;
  std::vector<Chain::Operand> operands_;
  gpu::ChainArguments arguments_;  ///< without the addresses and the numbers
  cudaKernel_t kernel_;
};

}  // namespace

detail::Ref<kernels::Fused> CardFuser::chain(const Chain& chain) {
  gpu::ChainArguments arguments{};
  const int64_t numbers = numbers_in(chain);
  if (numbers > gpu::max_chain_numbers ||
      std::ssize(chain.operands) - numbers > gpu::max_chain_operands ||
      chain.instructions.size() > max_chain_instructions || !set_walk(arguments.walk, chain)) {
    return {};
  }
  return detail::Ref<kernels::Fused>::adopt(new ChainKernel(chain, arguments));
}

void CardFuser::copy_blocks(Device device, std::span<const kernels::BlockCopy> copies) {
  // A thread moves a few vectors, and more once its row of the grid can fill a card by itself.
  constexpr int64_t block_bytes = 64 * gpu::max_threads;
  const OnDevice on(device.index());
  const int64_t most_blocks = 4 * card(on.device()).multiprocessors;
  while (!copies.empty()) {
    const size_t count = std::min<size_t>(copies.size(), gpu::CopiesArguments::max_copies);
    gpu::CopiesArguments arguments{};
    int64_t blocks = 1;
    for (size_t i = 0; i < count; ++i) {
      arguments.copies[i] = {copies[i].to, copies[i].from, copies[i].bytes};
      blocks = std::clamp(ceil_div(copies[i].bytes, block_bytes), blocks, most_blocks);
    }
    launch(on, {"copies.h", "Copies"},
           {dim3(static_cast<unsigned>(blocks), static_cast<unsigned>(count)), gpu::max_threads},
           arguments);
    copies = copies.subspan(count);
  }
}

}  // namespace retape::cuda_backend
