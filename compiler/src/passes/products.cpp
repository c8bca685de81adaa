// A product that takes on pointwise steps runs in the place of the last of them. The steps that it
// passes on the way must leave its operands alone.

#include "retape/kernels/products.h"

#include <algorithm>

#include "passes/chain_builder.h"
#include "passes/passes.h"
#include "passes/product_steps.h"
#include "retape/pointwise/all.h"

namespace retape::compiler {
namespace {

/// How far a product may move. The bound keeps the time linear, and the operands' lives short.
constexpr int farthest_reader = 16;
constexpr size_t longest_epilogue = 12;

/// No backend gains from an epilogue on a result that fits its first cache.
constexpr int64_t fewest_epilogue_bytes = 32768;

class ProductFuser {
 public:
  ProductFuser(Program& program, std::span<const Usage> usage, int position,
               const kernels::Product& product)
      : program_(program),
        usage_(usage),
        position_(position),
        step_(program.steps[position]),
        result_(step_.operands[0]),
        product_(product),
        fuser_(*fuser_of(step_.device)) {
    inputs_.append(step_.operands.begin() + 1, step_.operands.end());
  }

  void fuse() {
    const int reader = first_reader();
    if (reader >= 0 && (fuse_addition(reader) || fuse_epilogue(reader))) return;
    if (auto fused = fuser_.product(product_); fused.work) {
      inputs_.push_back(result_);
      fuse_into(program_, step_, std::move(fused), name(), std::move(inputs_));
    }
  }

 private:
  std::string name(const std::string& epilogue = {}) const {
    const std::string product = product_.b_is_packed ? "packed_product" : "product";
    return epilogue.empty() ? product : product + "(" + epilogue + ")";
  }

  int64_t numel() const { return product_.count * product_.rows * product_.columns; }

  bool is_dead_after(int position) const { return usage_[result_.buffer].last <= position; }

  bool writes_an_input(const Step& step) const {
    return std::ranges::any_of(step.operands, [&](const Operand& operand) {
      return operand.writes() &&
             std::ranges::find(inputs_, operand.buffer, &Operand::buffer) != inputs_.end();
    });
  }

  bool is_laid_out_as_result(const Operand& operand) const {
    const Layout& layout = program_.layout_of(operand);
    return layout.dtype == product_.dtype && layout.numel() == numel() && is_row_major(layout);
  }

  bool is_result(const Operand& operand) const {
    return operand.buffer == result_.buffer && operand.offset == result_.offset &&
           is_laid_out_as_result(operand);
  }

  /// Whether a step could run on each part of the result as soon as that is there.
  bool can_follow(const Step& step) const {
    return ChainBuilder::is_pointwise(step) && !writes_an_input(step) &&
           std::ranges::all_of(step.operands, [&](const Operand& operand) {
             return operand.buffer != result_.buffer || is_result(operand);
           });
  }

  /// The next step that uses the result, if the product can move there and join it. Otherwise -1.
  int first_reader() const {
    const bool is_temporary = program_.buffer_of(result_).is_temporary();
    const int end = std::min<int>(position_ + farthest_reader, std::ssize(program_.steps) - 1);
    for (int position = position_ + 1; position <= end; ++position) {
      const Step& step = program_.steps[position];
      if (std::ranges::find(step.operands, result_.buffer, &Operand::buffer) !=
          step.operands.end()) {
        return can_follow(step) ? position : -1;
      }
      if (step.opaque || (step.has_effects() && !is_temporary) || writes_an_input(step)) break;
    }
    return -1;
  }

  /// A sum costs nothing while the product is in registers. That is how the gradient of a weight
  /// that is used many times grows.
  bool fuse_addition(int position) {
    Step& sum = program_.steps[position];
    if (product_.has_bias || !sum.calls(kernels::map) || sum.dtype() != product_.dtype ||
        sum.part().function != pointwise::All::index_of<pointwise::Add>() || sum.part().part != 0 ||
        !std::ranges::all_of(sum.operands,
                             [&](const Operand& each) { return is_laid_out_as_result(each); })) {
      return false;
    }
    const Operand total = sum.operands[0];
    const bool is_first = is_result(sum.operands[1]);
    const bool is_lost =
        is_result(total) || (program_.buffer_of(result_).is_temporary() && is_dead_after(position));
    if (is_first == is_result(sum.operands[2]) || !is_lost) return false;

    kernels::Product product = product_;
    product.has_addend = true;
    auto fused = fuser_.product(product);
    if (!fused.work) return false;
    inputs_.push_back(sum.operands[is_first ? 2 : 1]);
    inputs_.push_back({total.buffer, result_.layout, total.offset, Access::write});
    fuse_into(program_, sum, std::move(fused), name("add"), std::move(inputs_));
    step_ = {};
    return true;
  }

  bool fuse_epilogue(int first) {
    if (numel() * element_size(product_.dtype) < fewest_epilogue_bytes) return false;
    ChainBuilder builder(program_, step_.device, {numel()});
    int end = first;
    while (end < std::ssize(program_.steps) && builder.steps().size() < longest_epilogue &&
           can_follow(program_.steps[end]) && builder.add(program_.steps[end])) {
      ++end;
    }
    if (end == first) return false;
    BuiltChain built = builder.build(usage_, end - 1);
    Operand* result = std::ranges::find(built.operands, result_.buffer, &Operand::buffer);
    if (result == built.operands.end()) return false;

    kernels::Product product = product_;
    product.epilogue = {
        .chain = &built.chain,
        .result = static_cast<int>(result - built.operands.begin()),
        .keeps_result = !program_.buffer_of(result_).is_temporary() || !is_dead_after(end - 1)};
    auto fused = fuser_.product(product);
    if (!fused.work) return false;
    result->access = Access::write;
    for (const Operand& operand : built.operands) {
      if (&operand != result || product.epilogue.keeps_result) inputs_.push_back(operand);
    }
    fuse_into(program_, program_.steps[end - 1], std::move(fused), name(built.names),
              std::move(inputs_));
    std::fill(&program_.steps[first], &program_.steps[end - 1], Step());
    step_ = {};
    return true;
  }

  Program& program_;
  std::span<const Usage> usage_;
  int position_;
  Step& step_;
  Operand result_;
  detail::SmallVector<Operand, 3> inputs_;
  kernels::Product product_;
  kernels::Fuser& fuser_;
};

}  // namespace

void fuse_products(Program& program) {
  const auto is_product = [](const Step& step) { return step.calls(kernels::gemm); };
  if (std::ranges::none_of(program.steps, is_product)) return;
  const auto first_packed = std::ssize(program.buffers);
  pack_shared_weights(program);
  std::vector<Usage> usage = usage_of(program);
  for (int position = 0; position < std::ssize(program.steps); ++position) {
    auto product = product_of(program, program.steps[position]);
    if (!product) continue;
    product->b_is_packed = program.steps[position].operands[2].buffer >= first_packed;
    ProductFuser(program, usage, position, *product).fuse();
  }
  drop_emptied_steps(program);
}

}  // namespace retape::compiler
