// What retape.compile calls: a CompiledCall of Python objects, and the report.

#include "compile/walk.h"
#include "python_function.h"
#include "retape/compiler/detail/call.h"
#include "table.h"

namespace retape::python {
namespace {

struct CompiledFunction {
  detail::ProgramCache programs;
  WatchPlans plans = {};
};

/// The cache calls these on the caller's thread. Each takes the GIL back if it was let go.
class PythonCall final : public detail::CompiledCall {
 public:
  PythonCall(WatchPlans& plans, nb::handle survey, nb::handle function, nb::handle arguments,
             nb::handle keywords)
      : walk_(plans, survey),
        survey_(survey),
        function_(function),
        arguments_(arguments),
        keywords_(keywords) {}

  void show_arguments(detail::Watch& watch) override {
    without_gil_.reset();
    walk_.show_call(watch, function_, arguments_, keywords_);
    // A replay runs no Python, and the walk holds all that it has shown.
    if (!result_.is_valid() && !watch.refusal && walk_.is_long()) without_gil_.emplace(true);
  }

  void run() override {
    without_gil_.reset();
    const bool is_recorded = detail::is_recording_kernels();
    const nb::object before = is_recorded ? survey_.attr("random_states")() : nb::object();
    result_ = checked(PyObject_Call(function_.ptr(), arguments_.ptr(), keywords_.ptr()));
    if (is_recorded && !before.equal(survey_.attr("random_states")())) {
      detail::note_host_effect("draws from Python's or NumPy's random numbers");
    }
  }

  void show_result(detail::Watch& watch, std::vector<Tensor>& tensors) override {
    const nb::object form = form_of_result();
    if (PyUnicode_Check(form.ptr())) return watch.refuse(lasting_text(nb::str(form).c_str()));
    watch.text(nb::str(form.attr("description")).c_str());
    for (const nb::handle tensor : form.attr("tensors")) tensors.push_back(*unwrap(tensor));
  }

  detail::Ref<detail::Shared> result_form() override {
    const nb::object form = form_of_result();
    if (PyUnicode_Check(form.ptr())) return {};
    return detail::Ref<detail::Shared>::adopt(
        detail::make_ref<Form>(nb::object(form.attr("make"))).leak());
  }

  void set_result(const detail::Shared* form, std::span<Tensor> tensors) override {
    without_gil_.reset();
    const nb::object wrapped = checked(PyTuple_New(std::ssize(tensors)));
    for (Py_ssize_t i = 0; i < std::ssize(tensors); ++i) {
      PyObject* item = wrap(std::move(tensors[i])).release().ptr();
      PyTuple_SET_ITEM(wrapped.ptr(), i, item);
    }
    const nb::handle make = *static_cast<const Form*>(form)->make;
    result_ = checked(PyObject_CallOneArg(make.ptr(), wrapped.ptr()));
  }

  nb::object take_result() {
    without_gil_.reset();
    return std::move(result_);
  }

 private:
  struct Form final : detail::Shared {
    explicit Form(nb::handle function) : make(function) {}
    Kept make;  ///< from a tuple of tensors to a result
  };

  /// A Form of retape/_compiler/results.py, or the reason why there is none.
  nb::object form_of_result() {
    without_gil_.reset();
    return survey_.attr("form_of")(result_, walk_.reached());
  }

  Walk walk_;
  nb::handle survey_;
  nb::handle function_;
  nb::handle arguments_;
  nb::handle keywords_;
  nb::object result_;
  std::optional<WithoutGil> without_gil_;  ///< last, so that it ends before any object is dropped
};

nb::object call_compiled(nb::handle capsule, nb::handle survey, nb::handle function,
                         nb::handle arguments, nb::handle keywords) {
  if (!PyTuple_CheckExact(arguments.ptr()) || !PyDict_CheckExact(keywords.ptr())) {
    raise(PyExc_TypeError, "expected a tuple and a dict");
  }
  auto& compiled = unboxed<CompiledFunction>(capsule);
  PythonCall call(compiled.plans, survey, function, arguments, keywords);
  compiled.programs.call(call);
  return call.take_result();
}

/// The fields of the report, its programs and its reasons, each in the order of the C++ struct.
nb::object report_of(nb::handle capsule) {
  const detail::ProgramCache& cache = unboxed<CompiledFunction>(capsule).programs;
  const CompileReport report = [&] {
    const WithoutGil scope(true);  // another thread may be recording
    return cache.report();
  }();
  nb::list programs;
  for (const CompiledProgram& program : report.programs) {
    programs.append(nb::make_tuple(program.is_backward, program.recorded_kernels, program.kernels,
                                   program.arena_bytes, program.replays, boxed(program)));
  }
  nb::list reasons;
  for (const auto& [reason, calls] : report.reasons) {
    reasons.append(nb::make_tuple(to_python(reason), calls));
  }
  return nb::make_tuple(report.replayed_calls, report.recorded_calls, report.eager_calls, programs,
                        reasons, to_python(to_string(report)));
}

}  // namespace

void bind_compile(const Table& top) {
  const Table table = top.submodule("_compile");
  table.function("new(fullgraph, check_every, max_programs)",
                 [](bool fullgraph, int64_t check_every, int64_t max_programs) {
                   return boxed(CompiledFunction{{{fullgraph, check_every, max_programs}, true}});
                 });
  table.function("call(programs, survey, function, args, kwargs)", call_compiled);
  table.function("report(programs)", report_of);
  table.function("listing(program)",
                 [](nb::handle program) { return to_string(unboxed<CompiledProgram>(program)); });
}

}  // namespace retape::python
