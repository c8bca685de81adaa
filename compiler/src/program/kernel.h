#pragma once

#include <memory>
#include <span>

#include "program/program.h"
#include "retape/core/generator.h"
#include "retape/core/tensor_list.h"

// How a call of a kernel table becomes a Step, and a Step becomes a call again.

namespace retape::compiler {

/// What a kernel does besides writing its results.
enum class Effect : uint8_t {
  none,
  throws,
  draws,
  /// It returns a kernels::Failure. A program is recorded and replayed only where there is none.
  may_fail,
};

/// What one step is run with.
struct StepContext {
  std::byte* const* addresses;  ///< of the operands
  std::span<Generator* const> generators;
  std::vector<TensorList>* opaque_results;  ///< kept until the end of the call for their backwards
};

/// A step with its kernel looked up and its arguments made. One thread uses it at a time.
class BoundStep {
 public:
  virtual ~BoundStep() = default;
  /// Returns false if a kernel that may fail has failed.
  virtual bool run(const StepContext& context) = 0;
};

/// Says where the arguments of a call lie, in terms of the program that is being recorded.
class Locator {
 public:
  virtual Operand locate(Storage& storage, const std::byte* data, const Layout& layout) = 0;
  virtual int number_of(Generator& generator) = 0;

 protected:
  ~Locator() = default;
};

struct Kernel {
  std::string_view name;
  const kernels::TableBase* table;  ///< null for a transfer between devices
  Effect effect;
  /// Fills in a step's operands and attributes.
  void (*encode)(const kernels::KernelCall& call, Locator& locator, Step& step);
  /// The program and the step must outlive the result.
  std::unique_ptr<BoundStep> (*bind)(const Program& program, const Step& step);
};

/// Null for a kernel whose result steers the host, and for one that is not in the contract.
const Kernel* find_kernel(const kernels::TableBase* table);

/// The layout of a tensor's elements.
Layout layout_of(const Tensor& tensor);

/// Shows `storage` from an offset in bytes.
Tensor tensor_over(Ref<Storage> storage, const Layout& layout, int64_t offset = 0);

/// A storage that stands for an operand, and is pointed at its elements before each use.
Ref<Storage> stand_in_for(const Program& program, const Operand& operand);

}  // namespace retape::compiler
