#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "program/kernel.h"
#include "recording/reached.h"

namespace retape::compiler {

/// Turns the kernels that a thread runs into a Program, and notices what would keep a replay from
/// doing the same. It keeps nothing alive that the call makes, so the call behaves as an eager one.
class Tracer final : public kernels::Recorder, Locator {
 public:
  /// What is known of a storage.
  struct Known {
    bool is_made = false;       ///< in this call
    bool is_from_host = false;  ///< and no kernel has written it
    bool is_exposed = false;    ///< before any kernel used it, so it may yet turn out a constant
    bool is_written = false;
    Access access = Access::read;  ///< by the kernel that is being encoded
    int buffer = -1;
    int tensor = -1;             ///< the first watched tensor that shows it
    std::byte* start = nullptr;  ///< of that tensor
    Ref<Storage> older = {};     ///< holds a storage that is not made
  };

  /// How the call has used the grad() of an older leaf.
  struct GradUse {
    int leaf;
    int dropped_at;  ///< as in GradChange
    const detail::TensorImpl* before;
    bool is_summed = false;
  };

  /// What the thread is doing.
  enum class Phase : uint8_t {
    function,
    opaque,  ///< a custom op that is replayed whole, so its kernels are not recorded
    sweep,   ///< a backward that only the recording asked for, and that must change nothing
    done,
  };

  Tracer(Reached& reached, const Snapshot& snapshot);

  /// The first reason is kept. It follows the word "it". A sweep ends at once, by an exception.
  void refuse(std::string_view reason);

  /// Where a tensor lies. A constant that may be written or kept is first copied to a new buffer.
  Operand locate(const Tensor& tensor, Access access);

  /// Gives a new tensor a buffer that no step writes, and returns that.
  int add_seed(const Tensor& seed);

  void add(Step step);

  Known& known(Storage& storage);
  bool is_made(const Storage& storage) const;

  /// Rises whenever the host has had access to elements.
  int raw_accesses() const { return raw_accesses_ + exposures_; }

  /// Runs work whose errors depend on elements. The function may catch one, and then does what it
  /// would not do for others.
  void run_fallible(FunctionRef<void()> work);

  /// To call when the function or a sweep has returned.
  void check_exposures();

  Phase phase = Phase::function;
  std::string refusal;
  bool is_unusual = false;  ///< the refusal says nothing about other calls
  Program program;
  std::unordered_map<const Storage*, Known> storages;  ///< those that are alive
  std::vector<Storage*> storage_of_buffer;             ///< null for a constant
  std::vector<GradUse> grad_uses;
  int first_sweep_buffer = 0;

 private:
  void kernel(const kernels::KernelCall& call, FunctionRef<void()> run) override;
  void host_read(Storage& storage) override;
  void host_write(Storage& storage) override;
  void exposed(Storage& storage) override;
  void placement_used(Storage& storage) override;
  void created(Storage& storage) override;
  void destroyed(Storage& storage) noexcept override;
  void grad_used(detail::TensorImpl& tensor, Access access) override;
  void object_used(const detail::Watchable& object) override;
  void host_effect(const char* what) override;

  Operand locate(Storage& storage, const std::byte* data, const Layout& layout) override;
  int number_of(Generator& generator) override;

  bool is_tracing() const { return phase == Phase::function || phase == Phase::sweep; }
  void note_raw_access(const char* reason);
  void check_effects(const Step& step);
  Operand locate(Storage& storage, const std::byte* data, const Layout& layout, Access access);
  int add_buffer(Buffer::Role role, Storage& storage);
  int constant_for(const Storage& storage);
  int writable_copy(Storage& storage, int constant);

  Reached& reached_;
  const Snapshot& snapshot_;
  std::unordered_map<std::string_view, int> constants_;
  std::unordered_map<int, size_t> grad_use_of_;
  const kernels::Use* next_use_ =
      nullptr;  ///< of a kernel whose uses are in the order of its operands
  int raw_accesses_ = 0;
  int exposures_ = 0;
  bool has_changed_state_ = false;
};

}  // namespace retape::compiler
