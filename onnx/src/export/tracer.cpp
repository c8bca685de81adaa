#include "export/tracer.h"

#include <algorithm>
#include <exception>

#include "export/layouts.h"
#include "export/translation.h"
#include "export/values.h"
#include "retape/core/kernel_recorder.h"
#include "retape/io/detail/utf8.h"

namespace retape::onnx {
namespace {

/// Operators take bfloat16 only in later opsets, and complex numbers in none.
void check_exportable(const Tensor& x, std::string_view what) {
  if (!x.defined() || (x.dtype() != bfloat16 && !x.is_complex())) return;
  refuse(fmt::format("has {} numbers in {}, which ONNX's operators do not take{}", brief(x.dtype()),
                     what,
                     x.is_complex() ? "" : "; convert it to float32, and leave autocast off"));
}

/// Refuses the ops that must not even run, or whose effects would show other than in their results.
void check_traceable(const OpInfo& op) {
  const std::string_view name = op.name;
  if (!detail::is_built_in(op) && !op.internal) {
    refuse(fmt::format("calls {}, which is a custom op; write it with built-in ops", name));
  }
  if (name == "nonzero" || name == "bincount" || name.starts_with("unique")) {
    refuse(fmt::format(
        "calls {}, as indexing by a mask does, so later sizes would depend on the data; "
        "multiply by the mask, or use `where`",
        name));
  }
  if (name == "dropout_mask") refuse("calls dropout in training mode; call eval() first");
  if (name == "accumulate_grad")
    refuse("calls backward, which changes gradients; use autograd::grad");
  if (name == "set_data") refuse("calls set_data");
}

class Tracer final : public Interceptor, public kernels::Recorder {
 public:
  Tracer(Builder& graph, Values& values) : graph_(graph), values_(values) {}

  bool sees_inside_backward() const override { return true; }

  TensorList forward(const OpCall& call) override {
    const Counted inside(depth_);
    graph_.begin(call.op.name);
    remembering([&] {
      check_traceable(call.op);
      if (call.in_place) values_.check_writable(call.op.name, call.inputs[0]);
    });
    TensorList results = call.run(call.inputs);
    graph_.begin(call.op.name);
    remembering([&] { record(call, results); });
    return results;
  }

  void kernel(const kernels::KernelCall& call, FunctionRef<void()> run) override {
    for (const kernels::Use& use : call.uses) {
      // Outside an op, a transfer only serves a read on the host.
      if (depth_ == 0 && use.access == kernels::Access::read && (call.returns_value || !call.table))
        host_read(*use.storage);
      if (use.access == kernels::Access::read) continue;
      if (depth_ > 0) {
        values_.note_kernel_write(*use.storage);
      } else if (call.table) {
        remembering([&] {
          refuse(fmt::format("runs the kernel {} outside any op, as an optimiser does", call.name));
        });
      }
    }
    run();
  }

  void host_read(detail::Storage& storage) override {
    if (depth_ == 0) remembering([&] { values_.note_host_access(storage, false); });
  }
  void host_write(detail::Storage& storage) override { values_.note_host_write(storage); }
  void exposed(detail::Storage& storage) override {
    if (depth_ == 0) remembering([&] { values_.note_host_access(storage, true); });
  }
  void created(detail::Storage& storage) override {
    values_.note_creation(storage);
    bytes += static_cast<int64_t>(storage.bytes());
  }
  void destroyed(detail::Storage& storage) noexcept override { values_.note_destruction(storage); }

  /// The function may have caught the exception, but the trace has a gap all the same.
  void throw_any_refusal() const {
    if (refusal_) std::rethrow_exception(refusal_);
  }

  int64_t bytes = 0;

 private:
  struct Counted {
    explicit Counted(int& count) : depth(++count) {}
    Counted(const Counted&) = delete;
    Counted& operator=(const Counted&) = delete;
    ~Counted() { --depth; }
    int& depth;
  };

  void remembering(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      if (!refusal_) refusal_ = std::current_exception();
      throw;
    }
  }

  void record(const OpCall& call, const TensorList& results) {
    const char* name = call.op.name;
    for (const Tensor& x : call.inputs) check_exportable(x, name);
    for (const Tensor& x : results) check_exportable(x, name);
    if (std::string_view(name) == "constant") return values_.define_from_host(results[0]);
    // A view lies in its input's memory, whether or not the translation asks for that input.
    if (call.op.returns_views || std::string_view(name) == "detach") values_.of(call.inputs[0]);
    std::string missing = fmt::format("the statistics of {}", name);
    Symbols symbols;
    try {
      symbols = translate(call, results);
    } catch (const Untranslatable& reason) {
      missing = *reason.form ? fmt::format("{} {}", name, reason.form) : name;
    }
    // A read on the host often goes through a copy, which would say little in a message.
    const bool is_copy = std::string_view(name) == "to" || std::string_view(name) == "clone";
    const std::string source = is_copy ? values_.name_of(*call.inputs[0].impl().storage)
                                       : fmt::format("the result of {}", name);
    for (int64_t k = 0; k < results.size(); ++k) {
      if (!results[k].defined() || results[k].impl().is_number) continue;
      const DType dtype = results[k].dtype();
      const Symbol value =
          k < std::ssize(symbols) ? symbols[k].to(dtype) : graph_.untranslated(missing, dtype);
      call.in_place ? values_.write(results[k], value, source)
                    : values_.define(results[k], value, source);
    }
  }

  Symbols translate(const OpCall& call, const TensorList& results) {
    const auto lookup = [&](const Tensor& x, std::optional<DType> dtype) {
      return values_.of(x, dtype);
    };
    if (const Translation* translation = translation_of(call.op.name)) {
      return (*translation)(Op(call, results, graph_, lookup));
    }
    // Any other view is read by the positions of its elements.
    Op::require(call.op.returns_views && results.size() == 1, "");
    const Tensor& base =
        lies_in(results[0], call.inputs[0]) ? call.inputs[0] : values_.base_of(results[0]);
    Op::require(lies_in(results[0], base), "beyond its input");
    return read_view(results[0], base, values_.of(base));
  }

  Builder& graph_;
  Values& values_;
  int depth_ = 0;  ///< of the ops that are running
  std::exception_ptr refusal_;
};

std::vector<proto::ValueInfo> declared(const std::vector<Tensor>& tensors,
                                       const std::vector<std::string>& names, const char* kind) {
  RETAPE_CHECK(names.size() <= tensors.size(), ValueError,
               "onnx::save: there are {} {}_names, but {} {}s", names.size(), kind, tensors.size(),
               kind);
  std::vector<proto::ValueInfo> infos;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string fallback = tensors.size() == 1 ? kind : fmt::format("{}_{}", kind, i);
    proto::ValueInfo& info = infos.emplace_back(i < names.size() ? names[i] : fallback);
    RETAPE_CHECK(
        info.name == detail::as_utf8(info.name) && info.name.find('\0') == std::string::npos,
        ValueError, "onnx::save: the name of {} {} is not plain UTF-8 text", kind, i);
    check_exportable(tensors[i], info.name);
    info.type = proto::element_type_of(tensors[i].dtype());
    info.dims.emplace();
    for (const int64_t size : tensors[i].shape()) info.dims->push_back({size});
  }
  return infos;
}

}  // namespace

std::optional<Trace> trace(detail::OnnxFunction function, const std::vector<Tensor>& inputs,
                           const detail::OnnxNames& names, const SaveOptions& options,
                           bool may_fail) {
  Builder graph;
  Values values(graph, names);
  std::vector<proto::ValueInfo> input_infos = declared(inputs, options.input_names, "input");
  std::vector<Tensor> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor copy = inputs[i]
                            .detach()
                            .clone(MemoryFormat::contiguous)
                            .requires_grad_(inputs[i].requires_grad());
    const std::string& name = input_infos[i].name;
    values.define(copies.emplace_back(copy), {&graph, name, copy.dtype(), true},
                  fmt::format(R"(the input "{}")", name));
  }
  Tracer tracer(graph, values);
  std::vector<Tensor> results;
  try {
    const InterceptorScope intercepting(tracer);
    const kernels::RecorderScope recording(tracer);
    results = function(copies);
  } catch (const std::exception&) {
    tracer.throw_any_refusal();
    if (may_fail) return std::nullopt;
    throw;
  }
  tracer.throw_any_refusal();
  if (results.empty()) refuse("returns no tensor");
  graph.begin("its caller");
  std::vector<Symbol> outputs;
  for (const Tensor& result : results) outputs.push_back(values.of(result));
  proto::Graph finished = std::move(graph).finish(
      std::move(input_infos), declared(results, options.output_names, "output"), outputs);
  for (Tensor& result : results) result = result.detach();
  return Trace{std::move(finished), std::move(results), tracer.bytes};
}

}  // namespace retape::onnx
