#include "passes/registers.h"

#include <span>

namespace retape::compiler {

void allocate_registers(kernels::ScalarCode& code) {
  struct Value {
    int reads_left = 0;
    int reg = 0;
  };

  std::vector<Value> values(code.registers);
  for (const auto& each : code.instructions) {
    for (const int input : std::span(each.inputs, each.input_count)) ++values[input].reads_left;
  }
  for (const auto& store : code.stores) ++values[store.reg].reads_left;

  // The register that was freed last is taken first, since it is in the cache.
  std::vector<int> unused;
  code.registers = 0;
  const auto write = [&](int& name) {
    if (unused.empty()) unused.push_back(code.registers++);
    Value& value = values[name];
    name = value.reg = unused.back();
    if (value.reads_left > 0) unused.pop_back();
  };
  const auto read = [&](int& name) {
    Value& value = values[name];
    name = value.reg;
    if (--value.reads_left == 0) unused.push_back(value.reg);
  };

  for (auto& constant : code.constants) write(constant.reg);
  for (auto& load : code.loads) write(load.reg);
  for (auto& each : code.instructions) {
    for (int& input : std::span(each.inputs, each.input_count)) read(input);
    write(each.reg);
  }
  for (auto& store : code.stores) read(store.reg);
}

}  // namespace retape::compiler
