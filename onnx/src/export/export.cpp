#include "retape/onnx/detail/export.h"

#include <algorithm>
#include <numbers>

#include "export/dynamic_batch.h"
#include "export/tracer.h"
#include "export/values.h"
#include "format/prune.h"
#include "format/writer.h"
#include "retape/onnx/detail/program.h"
#include "retape/tensor.h"

namespace retape::onnx {
namespace {

/// Below this, a batch is too easily taken for another dim, or squeezed away.
constexpr int64_t least_fitted_batch = 4;
/// These show work that is done in chunks or only at some sizes. They are tried as far as the
/// memory goes.
constexpr int64_t larger_batches[] = {16, 32, 128, 1031};
constexpr int64_t bytes_for_larger_batch = int64_t{1} << 28;

using BatchDims = std::vector<std::optional<int64_t>>;

BatchDims batch_dims_of(const std::vector<Tensor>& examples, const SaveOptions& options) {
  BatchDims dims = options.batch_dims;
  for (size_t i = 0; options.batch_dims.empty() && i < examples.size(); ++i) {
    dims.push_back(examples[i].dim() > 0 ? std::optional(0) : std::nullopt);
  }
  RETAPE_CHECK(dims.size() == examples.size(), ValueError,
               "onnx::save: there are {} batch_dims, but {} inputs", dims.size(), examples.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t rank = examples[i].dim();
    RETAPE_CHECK(!dims[i] || (*dims[i] >= -rank && *dims[i] < rank), IndexError,
                 "onnx::save: input {} of shape {} has no dim {}", i, examples[i].shape(),
                 *dims[i]);
    if (dims[i] && *dims[i] < 0) *dims[i] += rank;
  }
  return dims;
}

int64_t batch_size_of(const std::vector<Tensor>& examples, const BatchDims& dims) {
  std::optional<int64_t> batch;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (!dims[i]) continue;
    const int64_t size = examples[i].size(*dims[i]);
    RETAPE_CHECK(
        size == batch.value_or(size), ShapeError,
        "onnx::save: the examples have batches of {} and {}; say in batch_dims which dim of each "
        "input is the batch, if any",
        *batch, size);
    batch = size;
  }
  RETAPE_CHECK(batch > 0, ShapeError,
               "onnx::save: a dynamic batch needs an example with at least one sample");
  return *batch;
}

/// Whether the file gives a trace's results, to rounding and but for dims of size 1.
bool reproduces(const std::string& file, const std::vector<Tensor>& inputs, const Trace& trace) {
  const NoGrad off;
  const detail::OnnxImport imported = detail::import_onnx_from_bytes(file, {});
  const Device device = get_default_device();
  std::vector<Tensor> weights;
  for (const detail::OnnxWeight& weight : imported.weights) weights.push_back(weight.tensor);
  std::vector<Tensor> moved;
  for (const Tensor& input : inputs) moved.push_back(input.to(device));
  const auto is_close = [&](const Tensor& got, const Tensor& wanted) {
    if (got.squeeze().shape() != wanted.squeeze().shape() || got.dtype() != wanted.dtype())
      return false;
    if (got.numel() == 0) return true;
    const Tensor exact = wanted.squeeze().to(device, float64);
    const double tolerance = !got.is_floating_point() ? 0 : got.dtype() == float16 ? 1e-2 : 1e-5;
    const double scale = exact.nan_to_num({0, 0, 0}).abs().max().item<double>();
    return got.squeeze().to(float64).allclose(exact, {0, tolerance * scale, true});
  };
  try {
    return std::ranges::equal(imported.program->run(weights, moved), trace.results, is_close);
  } catch (const Error&) {
    return false;
  }
}

std::string file_of(proto::Graph graph) {
  prune(graph, false);
  // Runtimes want each node to have a name of its own.
  for (proto::Node& node : graph.nodes) node.name = node.outputs[0];
  return write_model(graph);
}

class Export {
 public:
  Export(detail::OnnxFunction function, const std::vector<Tensor>& examples,
         const detail::OnnxNames& names, const SaveOptions& options)
      : function_(function), examples_(examples), names_(names), options_(options) {}

  std::string file() {
    if (options_.dynamic_batch) {
      dims_ = batch_dims_of(examples_, options_);
      batch_ = batch_size_of(examples_, dims_);
    }
    // The first call may fill a cache. The next two must agree, or the model keeps state.
    traced(examples_);
    const Trace example = *traced(examples_);
    if (const std::string found = difference(example.graph, traced(examples_)->graph);
        !found.empty()) {
      refuse(
          found +
          " when it is called again on the same inputs, but an ONNX file keeps no state; pass the "
          "state in and return it");
    }
    return options_.dynamic_batch ? with_dynamic_batch() : file_of(example.graph);
  }

 private:
  std::optional<Trace> traced(const std::vector<Tensor>& inputs, bool may_fail = false) const {
    return trace(function_, inputs, names_, options_, may_fail);
  }

  /// The examples' samples, repeated or cut to a batch of `size`. Floats are moved a little toward
  /// points between 0 and 1, so that no two samples are equal.
  std::vector<Tensor> batch_of(int64_t size) const {
    std::vector<Tensor> inputs = examples_;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!dims_[i]) continue;
      const Device device = inputs[i].device();
      Tensor x = inputs[i].detach().index_select(*dims_[i],
                                                 arange(size, {int64, device}).remainder(batch_));
      if (x.is_floating_point()) {
        const Tensor points =
            (arange(x.numel(), {float64, device}).square() * std::numbers::phi).frac();
        x = x * 0.875 + points.view(x.shape()).to(x.dtype()) * 0.125;
      }
      inputs[i] = x.requires_grad_(inputs[i].requires_grad());
    }
    return inputs;
  }

  bool has_varied_samples() const {
    for (size_t i = 0; i < examples_.size(); ++i) {
      if (dims_[i] && examples_[i].is_floating_point()) return true;
    }
    return false;
  }

  Trace traced_at(int64_t size) const {
    try {
      return *traced(batch_of(size));
    } catch (const ShapeError& error) {
      refuse(fmt::format(
          "fails at a batch of {}, so its batch cannot be dynamic, or is not the dim that "
          "batch_dims says: {}",
          size, error.what()));
    }
  }

  std::string with_dynamic_batch() const {
    const int64_t first = std::max(batch_, least_fitted_batch);
    std::array<Trace, 3> traces = {traced_at(first), traced_at(first + 1), traced_at(first + 2)};
    const BatchedGraph graph({traces[0].graph, traces[1].graph, traces[2].graph}, first);
    std::string file = file_of(graph.with_dynamic_batch(dims_));

    // Memory is taken to grow as a polynomial too.
    const auto bytes_at = [&](int64_t size) {
      const auto n = static_cast<double>(size - first);
      const int64_t step = traces[1].bytes - traces[0].bytes;
      const int64_t bend = std::max<int64_t>(traces[2].bytes - traces[1].bytes - step, 0);
      return static_cast<double>(traces[0].bytes) +
             (static_cast<double>(step) + static_cast<double>(bend) * n / 2) * n;
    };
    std::vector<int64_t> sizes = {first + 5, 1, 2, 3};
    for (const int64_t size : larger_batches) {
      if (size > first + 2 && bytes_at(size) <= bytes_for_larger_batch) sizes.push_back(size);
    }
    for (const int64_t size : sizes) {
      // Where the model itself fails, the file has nothing to differ from.
      const std::vector<Tensor> inputs = batch_of(size);
      const std::optional<Trace> check = size == first + 5 ? traced_at(size) : traced(inputs, true);
      const std::string found = check ? graph.difference_at(check->graph, size) : "";
      if (found.empty()) continue;
      // Some ops take another way to the same result at another size. Only samples that differ can
      // show that the result is the same, except for a single one.
      const bool can_tell = size == 1 || size <= batch_ || has_varied_samples();
      if (!can_tell || !reproduces(file, inputs, *check)) refuse_dynamic_batch(found, size);
    }
    return file;
  }

  detail::OnnxFunction function_;
  const std::vector<Tensor>& examples_;
  const detail::OnnxNames& names_;
  const SaveOptions& options_;
  BatchDims dims_;
  int64_t batch_ = 0;
};

/// Puts a module in eval mode, and each of its modules back in its own mode afterwards.
class Evaluating {
 public:
  explicit Evaluating(const nn::Module& module) {
    for (nn::Module* each : module.modules()) modes_.emplace_back(each, each->is_training());
    modes_[0].first->eval();
  }
  Evaluating(const Evaluating&) = delete;
  Evaluating& operator=(const Evaluating&) = delete;
  ~Evaluating() {
    for (const auto& [module, was_training] : modes_) {
      if (module->is_training() != was_training) module->train(was_training);
    }
  }

 private:
  std::vector<std::pair<nn::Module*, bool>> modes_;  ///< parents before their children
};

}  // namespace
}  // namespace retape::onnx

namespace retape::detail {

std::string export_onnx(OnnxFunction function, const std::vector<Tensor>& examples,
                        const OnnxNames& names, const onnx::SaveOptions& options) {
  RETAPE_CHECK(std::ranges::all_of(examples, &Tensor::defined), ValueError,
               "onnx::save: an example is undefined");
  RETAPE_CHECK(options.dynamic_batch || options.batch_dims.empty(), ValueError,
               "onnx::save: batch_dims needs dynamic_batch");
  return onnx::Export(function, examples, names, options).file();
}

std::string export_onnx(OnnxFunction function, const std::vector<Tensor>& examples,
                        const nn::Module& module, const onnx::SaveOptions& options) {
  const onnx::Evaluating evaluating(module);
  return export_onnx(function, examples, {module.named_parameters(), module.named_buffers()},
                     options);
}

}  // namespace retape::detail
