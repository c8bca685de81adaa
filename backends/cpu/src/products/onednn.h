#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include "onednn_compat.h"
#include "retape/core/dtype.h"
#include "retape/core/function_ref.h"

namespace retape::cpu_backend::onednn {

using Layout = dnnl::memory::desc;

/// Throws DeviceError if calls have bound to another major version, which would crash.
void start();

/// Call it before a team uses oneDNN. With the first code that it generates, oneDNN tries to dlopen
/// a profiler. On another thread, that would wait for ever for a caller in a library's constructor.
void generate_first_code();

/// Runs work in which oneDNN may generate code and take its own locks.
void set_up(FunctionRef<void()> work);

/// oneDNN's own cache of primitives, which all threads share.
size_t shared_cache_size();
void empty_shared_cache();

/// float32, and bfloat16 on a CPU that multiplies it natively; emulated, it is slower than float32.
/// None once the program is exiting, since oneDNN's static objects may be gone.
bool computes_in(DType dtype);
dnnl::memory::data_type data_type(DType dtype);

const dnnl::engine& engine();

/// Every primitive takes its scratchpad from the caller: the library's own is tied to one thread.
dnnl::primitive_attr attributes();

/// Moves on from code that runs another primitive inside itself. At each run of that, oneDNN 3
/// allocates a few bytes, and crashes if it gets none.
void pass_over_nested(dnnl::primitive_desc& description);

/// A primitive with all that it needs to run, for one thread at a time. It must be made and run
/// under the same TeamSize.
class Primitive {
 public:
  /// `arguments` are DNNL_ARG_ values. Throws dnnl::error rather than accept reference code, which
  /// is hundreds of times slower than any fallback.
  Primitive(const dnnl::primitive_desc_base& description, std::initializer_list<int> arguments);

  /// Copies from one layout to another.
  static Primitive reorder(const Layout& from, const Layout& to);

  /// The layout that the primitive wants for one of its arguments, by position.
  Layout layout(size_t position) const { return memories_[position].get_desc(); }

  /// One address for each argument; null for an absent bias.
  void run(std::initializer_list<const void*> addresses);

 private:
  dnnl::primitive primitive_;
  dnnl::stream stream_;
  size_t scratchpad_bytes_;
  std::vector<dnnl::memory> memories_;  ///< the arguments, then the scratchpad
  std::vector<dnnl_exec_arg_t> bindings_;
  bool has_run_ = false;
};

/// Throws the retape error for a failure, unless it only means that oneDNN declines the problem.
void throw_unless_declined(const dnnl::error& error);

}  // namespace retape::cpu_backend::onednn
