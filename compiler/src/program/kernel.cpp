#include "program/kernel.h"

#include <tuple>

#include "program/arguments.h"
#include "retape/core/backend.h"
#include "retape/kernels/attention.h"
#include "retape/kernels/averaging.h"
#include "retape/kernels/check.h"
#include "retape/kernels/ctc.h"
#include "retape/kernels/distances.h"
#include "retape/kernels/embedding.h"
#include "retape/kernels/fft.h"
#include "retape/kernels/grid_sample.h"
#include "retape/kernels/indexing.h"
#include "retape/kernels/linalg.h"
#include "retape/kernels/network.h"
#include "retape/kernels/normalization.h"
#include "retape/kernels/products.h"
#include "retape/kernels/random.h"
#include "retape/kernels/recurrence.h"
#include "retape/kernels/reduction.h"

namespace retape::compiler {
namespace {

/// How a step keeps an argument.
template <class T>
using Kept = std::conditional_t<std::is_same_v<T, Generator>, GeneratorNumber,
                                std::conditional_t<std::is_same_v<T, kernels::UpdateShares>,
                                                   std::vector<kernels::UpdateShare>, T>>;

Generator& passed(GeneratorNumber kept, const StepContext& context) {
  return *context.generators[kept.number];
}

template <class T>
const T& passed(const T& kept, const StepContext& /*context*/) {
  return kept;  // NOLINT(bugprone-return-const-ref-from-parameter): the step holds it
}

/// A step's stand-ins, which are all that changes from call to call.
class StepWithStorages : public BoundStep {
 protected:
  StepWithStorages(const Program& program, const Step& step) : program_(program), step_(step) {
    for (const Operand& operand : step.operands)
      storages_.push_back(stand_in_for(program, operand));
  }

  void point_at(std::byte* const* addresses) {
    for (const Ref<Storage>& storage : storages_) storage->point_to(*addresses++);
  }

  template <class... Arguments>
  void decode(std::tuple<Arguments...>& arguments) const {
    Decoder decoder(program_, step_, storages_.data());
    std::apply([&](auto&... each) { (code(decoder, each), ...); }, arguments);
  }

 private:
  const Program& program_;
  const Step& step_;
  detail::SmallVector<Ref<Storage>, 4> storages_;
};

template <class Function>
class Call;

template <class Result, class... Parameters>
class Call<Result(Parameters...)> final : public StepWithStorages {
 public:
  using Function = Result(Parameters...);

  static void encode(const kernels::KernelCall& call, Locator& locator, Step& step) {
    Encoder encoder(locator, step);
    const void* const* next = call.arguments;
    (code(encoder, *static_cast<const std::remove_cvref_t<Parameters>*>(*next++)), ...);
  }

  Call(const Program& program, const Step& step, Function* function)
      : StepWithStorages(program, step), function_(function) {
    if constexpr (!has_plan) decode(kept_);
  }

  bool run(const StepContext& context) override {
    point_at(context.addresses);
    if constexpr (has_plan) {
      Arguments arguments;
      decode(arguments);
      return call(arguments, context);
    } else {
      return call(kept_, context);
    }
  }

 private:
  using Arguments = std::tuple<Kept<std::remove_cvref_t<Parameters>>...>;

  // A Plan takes kilobytes and holds addresses, so it is made anew each time.
  static constexpr bool has_plan = sizeof(Arguments) >= sizeof(kernels::Plan);

  bool call(const Arguments& arguments, const StepContext& context) const {
    const auto with = [&](const auto&... each) { return function_(passed(each, context)...); };
    if constexpr (std::is_void_v<Result>) {
      std::apply(with, arguments);
      return true;
    } else {
      return !std::apply(with, arguments);
    }
  }

  Function* function_;
  std::conditional_t<has_plan, std::tuple<>, Arguments> kept_;
};

template <class Table>
Kernel kernel_of(const Table& table, Effect effect = Effect::none) {
  using TableCall = Call<typename Table::Kernel>;
  const auto bind = [](const Program& program, const Step& step) -> std::unique_ptr<BoundStep> {
    const auto& own = static_cast<const Table&>(*step.kernel->table);
    return std::make_unique<TableCall>(
        program, step, own.on(step.device, program.layout_of(step.operands[0]).dtype));
  };
  return {table.name(), &table, effect, TableCall::encode, bind};
}

void transfer_bytes(const Tensor& to, const Tensor& from) {
  kernels::backend((to.device().is_cpu() ? from : to).device().type())
      .copy(to.data_ptr(), to.device(), from.data_ptr(), from.device(),
            from.numel() * from.element_size());
}

Kernel transfer_kernel() {
  using TransferCall = Call<decltype(transfer_bytes)>;
  const auto bind = [](const Program& program, const Step& step) -> std::unique_ptr<BoundStep> {
    return std::make_unique<TransferCall>(program, step, transfer_bytes);
  };
  return {"transfer", nullptr, Effect::none, TransferCall::encode, bind};
}

}  // namespace

const Kernel* find_kernel(const kernels::TableBase* table) {
  using namespace kernels;  // NOLINT(google-build-using-namespace)
  // The most frequent come first.
  static const Kernel all[] = {
      kernel_of(map),
      kernel_of(copy),
      kernel_of(gemm),
      kernel_of(reduce),
      kernel_of(mean),
      kernel_of(power_sum),
      kernel_of(arange),
      kernel_of(scan),
      kernel_of(cumprod_backward),
      kernel_of(running_argmax),
      kernel_of(arg_extreme),
      kernel_of(argsort),
      kernel_of(search_sorted),
      kernel_of(softmax),
      kernel_of(softmax_backward),
      kernel_of(check, Effect::throws),
      kernel_of(add_offsets, Effect::throws),
      kernel_of(take),
      kernel_of(put),
      kernel_of(nonzero),
      kernel_of(embedding_backward),
      kernel_of(cross_entropy, Effect::throws),
      kernel_of(cross_entropy_backward),
      kernel_of(ctc_forward),
      kernel_of(ctc_backward),
      kernel_of(convolution),
      kernel_of(convolution_backward),
      kernel_of(max_pool2d),
      kernel_of(max_pool2d_backward),
      kernel_of(avg_pool2d),
      kernel_of(avg_pool2d_backward),
      kernel_of(kernels::grid_sample),
      kernel_of(grid_sample_backward),
      kernel_of(layer_norm),
      kernel_of(layer_norm_backward),
      kernel_of(group_norm),
      kernel_of(group_norm_backward),
      kernel_of(batch_norm),
      kernel_of(batch_norm_backward),
      kernel_of(attention),
      kernel_of(attention_backward),
      kernel_of(recur),
      kernel_of(recur_backward),
      kernel_of(distances),
      kernel_of(distances_backward),
      kernel_of(fourier),
      kernel_of(optimizer_step),
      kernel_of(uniform, Effect::draws),
      kernel_of(normal, Effect::draws),
      kernel_of(random_integers, Effect::draws),
      kernel_of(bernoulli, Effect::draws),
      kernel_of(kernels::poisson, Effect::draws),
      kernel_of(standard_gamma, Effect::draws),
      kernel_of(random_mask, Effect::draws),
      kernel_of(cholesky, Effect::may_fail),
      kernel_of(lu, Effect::may_fail),
      kernel_of(eigh, Effect::may_fail),
      kernel_of(svd, Effect::may_fail),
      kernel_of(eig, Effect::may_fail),
      kernel_of(permutation),
      kernel_of(lu_solve),
      kernel_of(determinants),
      kernel_of(cofactors_from_inverse),
      kernel_of(solve_triangular),
      kernel_of(qr),
      transfer_kernel(),
  };
  const Kernel* found = std::ranges::find(all, table, &Kernel::table);
  return found == std::end(all) ? nullptr : found;
}

}  // namespace retape::compiler
