// C++'s scope guards, for Python's `with`.

#include "python_function.h"
#include "retape/autograd/forward_ad.h"
#include "retape/diagnostics/anomaly.h"
#include "retape/diagnostics/profiler.h"
#include "retape/nn/detail/swapped_state.h"
#include "table.h"

namespace retape::python {
namespace {

/// This thread's open guards of one kind. One that is never left is never destroyed, since it
/// could only be destroyed on its thread and in order.
template <class Guard>
class Open {
 public:
  template <class... Args>
  static void enter(const Args&... args) {
    top = new Open(args...);
  }

  static Guard& innermost() {
    RETAPE_CHECK(top, ValueError, "this context was not entered on this thread");
    return top->guard_;
  }

  static void leave() {
    innermost();
    RETAPE_CHECK(
        IntoPython::current == 0 || IntoPython::current == top->call_, ValueError,
        "a context cannot end inside a function that autograd calls, unless it began there");
    delete std::exchange(top, top->enclosing_);
  }

  static bool any() { return top != nullptr; }

 private:
  template <class... Args>
  explicit Open(const Args&... args) : guard_(args...) {}

  static inline thread_local Open* top = nullptr;

  Guard guard_;
  Open* enclosing_ = top;
  uint64_t call_ = IntoPython::current;
};

void enter_anomaly(bool check_nan, nb::handle describe_caller) {
  Open<DetectAnomaly>::enter(AnomalyOptions{check_nan, [kept = Kept(describe_caller)] {
                                              const IntoPython inside;
                                              return std::string(nb::str((*kept)()).c_str());
                                            }});
}

// `pack(tensor)` returns the function that gives the tensor back.
void enter_saved_tensor_hooks(nb::handle pack) {
  Open<autograd::SavedTensorHooks>::enter(autograd::Pack([kept = Kept(pack)](const Tensor& tensor) {
    const IntoPython inside;
    return [unpack = Kept((*kept)(wrap(tensor)))] {
      const IntoPython again;
      return returned_tensor((*unpack)());
    };
  }));
}

/// The rows, a table of each length, and the trace.
nb::object leave_profiler() {
  Profiler& profiler = Open<Profiler>::innermost();
  profiler.stop();
  nb::list rows;
  nb::list tables;
  tables.append(to_python(profiler.table(0)));
  for (const ProfileRow& row : profiler.rows()) {
    rows.append(nb::make_tuple(to_python(row.op), row.forward_calls, row.forward_time,
                               row.backward_calls, row.backward_time, row.fallbacks));
    tables.append(to_python(profiler.table(static_cast<int64_t>(rows.size()))));
  }
  const nb::object trace = to_python(profiler.chrome_trace());
  Open<Profiler>::leave();
  return nb::make_tuple(rows, tables, trace);
}

}  // namespace

void bind_scopes(const Table& table) {
  table.function("is_inference_mode_enabled()", is_inference_mode_enabled);
  table.function("is_anomaly_enabled()", Open<DetectAnomaly>::any);

  const Table scopes = table.submodule("_scopes").holding_gil();
  scopes.function("enter_inference(mode)", [](bool mode) { Open<InferenceMode>::enter(mode); });
  scopes.function("leave_inference()", Open<InferenceMode>::leave);
  scopes.function("enter_autocast(device, dtype, enabled)",
                  [](Device device, MaybeDType dtype, bool enabled) {
                    Open<Autocast>::enter(device, AutocastOptions{dtype, enabled});
                  });
  scopes.function("leave_autocast()", Open<Autocast>::leave);
  scopes.function("autocast_dtype(device)", [](Device device) -> nb::object {
    const MaybeDType dtype = autocast_dtype(device);
    return dtype ? to_python(*dtype) : nb::none();
  });
  scopes.function("enter_dual_level()", [] { Open<autograd::forward_ad::DualLevel>::enter(); });
  scopes.function("leave_dual_level()", Open<autograd::forward_ad::DualLevel>::leave);
  scopes.function("enter_functional_call()", [] { Open<detail::InFunctionalCall>::enter(); });
  scopes.function("leave_functional_call()", Open<detail::InFunctionalCall>::leave);
  scopes.function("enter_anomaly(check_nan, describe_caller)", enter_anomaly);
  scopes.function("leave_anomaly()", Open<DetectAnomaly>::leave);
  scopes.function("enter_saved_tensor_hooks(pack)", enter_saved_tensor_hooks);
  scopes.function("leave_saved_tensor_hooks()", Open<autograd::SavedTensorHooks>::leave);
  scopes.function("enter_profiler(synchronize, max_events)", [](bool synchronize, int64_t events) {
    Open<Profiler>::enter(ProfilerOptions{synchronize, events});
  });
  scopes.function("leave_profiler()", leave_profiler);
  scopes.function("enter_section(name)",
                  [](std::string_view name) { Open<ProfileSection>::enter(name); });
  scopes.function("leave_section()", Open<ProfileSection>::leave);
}

}  // namespace retape::python
