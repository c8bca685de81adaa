#include "onednn.h"

#include <string_view>

#include "retape/core/error.h"
#include "retape/core/memory.h"

namespace retape::cpu_backend::onednn {
namespace {

void check(dnnl_status_t status) {
  RETAPE_CHECK(status != dnnl_out_of_memory, OutOfMemory, "oneDNN cannot allocate memory on cpu");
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

void check_version() {
  const dnnl_version_t& loaded = *dnnl_version();
  RETAPE_CHECK(loaded.major == DNNL_VERSION_MAJOR, DeviceError,
               "the cpu plugin is built for oneDNN {}, but oneDNN {}.{} is already in the process; "
               "load that library without RTLD_GLOBAL, or rebuild retape against it",
               DNNL_VERSION_MAJOR, loaded.major, loaded.minor);
}

bool computes_in(DType dtype) {
  if (dtype != bfloat16) return dtype == float32;
  static const bool native = multiplies_bfloat16();
  return native;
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

// The C interface, because the C++ one builds a hash map and a vector for every run.
void Primitive::run(std::initializer_list<const void*> addresses) {
  const detail::Scratch<std::byte> scratchpad(scratchpad_bytes_);
  const dnnl::memory* memory = memories_.data();
  for (const void* address : addresses) {
    check(dnnl_memory_set_data_handle((memory++)->get(), const_cast<void*>(address)));
  }
  check(dnnl_memory_set_data_handle(memory->get(), scratchpad.data()));
  check(dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(bindings_.size()),
                               bindings_.data()));
}

void throw_unless_declined(const dnnl::error& error) {
  if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) {
    check(error.status);
  }
}

}  // namespace retape::cpu_backend::onednn
