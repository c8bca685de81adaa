// Exports every op's samples into a folder, each with its inputs and results, for the checker and
// onnxruntime to judge in tests/python/beside_pytorch.

#include "onnx/samples.h"

namespace rt = retape;

int main(int count, char** arguments) {
  if (count != 2) return 2;
  int number = 0;
  for (const auto& [op, sample] : rt::testing::all_samples()) {
    const rt::testing::ExportedSample exported(sample, rt::float32);
    if (!exported.refusal.empty()) continue;
    rt::StateDict values;
    for (size_t i = 0; i < exported.inputs.size(); ++i)
      values.set(fmt::format("input.{}", i), exported.inputs[i]);
    for (size_t k = 0; k < exported.results.size(); ++k)
      values.set(fmt::format("result.{}", k), exported.results[k].detach());
    values.set_metadata("text", sample.text);
    if (exported.is_random(op)) values.set_metadata("random", "yes");
    const std::string stem = fmt::format("{}/{}-{}", arguments[1], op, number++);
    rt::write_file(stem + ".onnx", exported.file);
    rt::save(values, stem + ".safetensors");
  }
}
