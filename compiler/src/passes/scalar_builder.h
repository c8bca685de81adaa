#pragma once

#include <unordered_map>
#include <vector>

#include "program/program.h"
#include "retape/kernels/scalar_code.h"

namespace retape::compiler {

/// Turns consecutive steps on tiny tensors into ScalarCode. It follows the value that each element
/// holds, so a copy costs nothing, and only what comes from or goes to other steps touches memory.
class ScalarBuilder {
 public:
  /// Whether the step is a `map` or a `copy` that the code can express.
  static bool suits(const Program& program, const Step& step);

  explicit ScalarBuilder(const Program& program);

  /// Translates the steps from `begin` to `end`, which show each buffer in one dtype. Each value of
  /// the code has a register of its own. The register file is left to the caller, who puts it in
  /// front of `operands`.
  void build(int begin, int end);

  kernels::ScalarCode code;
  detail::SmallVector<Operand, 3> operands;

 private:
  /// What is known of one element.
  struct Cell {
    int value = -1;
    int store = -1;  ///< its place in the code's stores
  };

  /// What is known of one buffer, if `run` is the current one.
  struct Seen {
    int run = -1;
    int cells = -1;   ///< a tiny buffer's first cell, which the others follow
    int operand = 0;  ///< zero until it is loaded or stored
  };

  struct Element {
    int buffer;
    int64_t offset;

    friend bool operator==(const Element&, const Element&) = default;
  };

  struct ElementHash {
    size_t operator()(const Element& each) const { return mixed(each.offset << 24, each.buffer); }
  };

  void add(const Step& step);
  int read(const Operand& operand, int lane, DType dtype);
  void write(const Operand& operand, int lane, int value);
  int cast(int value, DType from, DType to);
  int constant(const std::byte* element, DType from, DType to);
  Cell& cell_of(const Operand& operand, int64_t offset);
  kernels::ScalarCode::Transfer transfer(const Operand& operand, int64_t offset, Access access);

  const Program& program_;
  std::vector<Usage> usage_;
  int end_ = 0;  ///< of the current run, which it also names
  std::vector<Seen> seen_;
  std::vector<Cell> cells_;
  std::unordered_map<Element, Cell, ElementHash> scattered_cells_;  ///< of the other buffers
  std::unordered_map<uint64_t, int> constants_;                     ///< values by their bits
};

}  // namespace retape::compiler
