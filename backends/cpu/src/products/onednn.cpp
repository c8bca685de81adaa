#include "onednn.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <new>
#include <string_view>

#include "retape/core/error.h"
#include "retape/core/exhaustion.h"
#include "retape/core/fork.h"
#include "retape/core/memory.h"

namespace retape::cpu_backend::onednn {
namespace {

// A thread that has no malloc arena yet may map one of 64 MiB between the check and oneDNN's needs.
constexpr size_t set_up_headroom = size_t{32 + 64} << 20;
constexpr int max_exit_handlers = 2048;

constinit std::atomic<bool> is_exiting = false;

// Written once, before any kernel is installed.
constinit bool has_bfloat16 = false;

// The handler stops retape from calling oneDNN before exit destroys oneDNN's static objects. Those
// are made on first use, and exit runs handlers and destructors in reverse order of registration.
// So the handler is registered again after every call that may have made one.
void register_exit_handler() {
  static constinit std::atomic<int> handlers = 0;
  if (handlers < max_exit_handlers && std::atexit([] { is_exiting = true; }) == 0) ++handlers;
}

[[noreturn]] void fail_to_allocate() {
  detail::throw_out_of_memory("oneDNN cannot allocate memory on cpu");
}

void check(dnnl_status_t status) {
  if (status == dnnl_out_of_memory) fail_to_allocate();
  RETAPE_CHECK(status == dnnl_success, DeviceError, "oneDNN failed with status {}",
               static_cast<int>(status));
}

dnnl_primitive_desc_t unless_reference(const dnnl::primitive_desc_base& description) {
  if (std::string_view(description.impl_info_str()).find("ref") != std::string_view::npos) {
    throw dnnl::error(dnnl_unimplemented, "only reference code fits");
  }
  return description.get();
}

bool multiplies_bfloat16() {
  const auto needed = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

}  // namespace

void start() {
  const dnnl_version_t& loaded = *dnnl_version();
  RETAPE_CHECK(loaded.major == DNNL_VERSION_MAJOR, DeviceError,
               "the cpu plugin is built for oneDNN {}, but oneDNN {}.{} is already in the process; "
               "load that library without RTLD_GLOBAL, or rebuild retape against it",
               DNNL_VERSION_MAJOR, loaded.major, loaded.minor);
  has_bfloat16 = multiplies_bfloat16();
  {
    // Asking for the capacity constructs oneDNN's cache, which must happen before the handler is
    // registered.
    const detail::ForkDelay delay;
    int capacity = 0;
    check(dnnl_get_primitive_cache_capacity(&capacity));
  }
  register_exit_handler();
}

void generate_first_code() {
  static constinit std::atomic<bool> is_done = false;
  if (is_done.load(std::memory_order_acquire)) return;
  set_up([] {
    try {
      const Layout rows({8, 8}, data_type(float32), dnnl::memory::format_tag::ab);
      const Layout columns({8, 8}, data_type(float32), dnnl::memory::format_tag::ba);
      const dnnl::reorder transpose({engine(), rows, engine(), columns, attributes()});
    } catch (const dnnl::error& error) {
      throw_unless_declined(error);
    }
  });
  is_done = true;
}

void set_up(FunctionRef<void()> work) {
  const detail::ForkDelay delay;
  detail::require_room(set_up_headroom, "oneDNN");
  try {
    work();
  } catch (const std::bad_alloc&) {
    // A half-made entry would fail every later request for the same primitive.
    empty_shared_cache();
    fail_to_allocate();
  }
  register_exit_handler();
}

void empty_shared_cache() {
  static constinit std::mutex mutex;
  const detail::ProcessLock lock(mutex);
  int capacity = 0;
  if (is_exiting || dnnl_get_primitive_cache_capacity(&capacity) != dnnl_success) return;
  dnnl_set_primitive_cache_capacity(0);
  dnnl_set_primitive_cache_capacity(capacity);
}

bool computes_in(DType dtype) {
  return (dtype == float32 || (dtype == bfloat16 && has_bfloat16)) && !is_exiting;
}

dnnl::memory::data_type data_type(DType dtype) {
  return dtype == bfloat16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

const dnnl::engine& engine() {
  // Never destroyed, since other threads may still be computing when the program exits.
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *cpu;
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

void skip_nested_implementations(dnnl::primitive_desc& description) {
  // Such code has both names, as in brg_conv_bwd:avx2+brg_conv_fwd:avx2.
  while (std::string_view(description.impl_info_str()).find('+') != std::string_view::npos &&
         description.next_impl()) {
  }
}

Primitive::Primitive(const dnnl::primitive_desc_base& description,
                     std::initializer_list<int> arguments)
    : primitive_(unless_reference(description)),
      stream_(engine()),
      scratchpad_bytes_(description.scratchpad_desc().get_size()) {
  const auto bind = [&](int argument) {
    const Layout layout = description.query_md(dnnl::query::exec_arg_md, argument);
    const dnnl::memory& memory = memories_.emplace_back(layout, engine(), nullptr);
    if (layout.get_size() > 0) bindings_.push_back({argument, memory.get()});
  };
  for (const int argument : arguments) bind(argument);
  bind(DNNL_ARG_SCRATCHPAD);
}

Primitive Primitive::reorder(const Layout& from, const Layout& to) {
  return {dnnl::reorder::primitive_desc(engine(), from, engine(), to, attributes()),
          {DNNL_ARG_FROM, DNNL_ARG_TO}};
}

// This uses the C interface, because the C++ one builds a hash map and a vector for every run.
void Primitive::run(std::initializer_list<const void*> addresses) {
  const detail::Scratch<std::byte> scratchpad(scratchpad_bytes_);
  const auto execute = [&] {
    const dnnl::memory* memory = memories_.data();
    for (const void* address : addresses) {
      check(dnnl_memory_set_data_handle((memory++)->get(), const_cast<void*>(address)));
    }
    check(dnnl_memory_set_data_handle(memory->get(), scratchpad.data()));
    check(dnnl_primitive_execute(primitive_.get(), stream_.get(),
                                 static_cast<int>(bindings_.size()), bindings_.data()));
  };
  try {
    // Some code is generated only in the first run.
    has_run_ ? execute() : set_up(execute);
  } catch (const std::bad_alloc&) {
    fail_to_allocate();
  }
  has_run_ = true;
}

void throw_unless_declined(const dnnl::error& error) {
  if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) {
    check(error.status);
  }
}

}  // namespace retape::cpu_backend::onednn
