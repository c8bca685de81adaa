#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include "onednn_compat.h"
#include "retape/core/dtype.h"
#include "retape/core/function_ref.h"

namespace retape::cpu_backend::onednn {

using Layout = dnnl::memory::desc;

/// Call it once, before any other use. Throws DeviceError if the dynamic linker has bound oneDNN's
/// functions to another major version than the plugin was built for, since calling them would
/// crash.
void start();

/// Call it before a parallel region uses oneDNN. The first time that oneDNN generates code, it
/// tries to dlopen a profiler. On a worker thread that would deadlock if the calling thread is in a
/// shared library's constructor, where it holds the loader's lock.
void generate_first_code();

/// Runs work in which oneDNN may generate code and take its own locks.
void set_up(FunctionRef<void()> work);

/// Empties oneDNN's own cache of primitives, which all threads share.
void empty_shared_cache();

/// True for float32, and for bfloat16 on a CPU that multiplies it natively, since emulating it is
/// slower than float32. False once the program is exiting, since oneDNN's static objects may be
/// gone.
bool computes_in(DType dtype);
dnnl::memory::data_type data_type(DType dtype);

const dnnl::engine& engine();

/// Every primitive takes its scratchpad from the caller: the library's own is tied to one thread.
dnnl::primitive_attr attributes();

/// Advances to the next implementation while the current one runs another primitive inside itself.
/// oneDNN 3 allocates a few bytes in every run of such code, and crashes if that fails.
void skip_nested_implementations(dnnl::primitive_desc& description);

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
