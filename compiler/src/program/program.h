#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "retape/core/kernel_recorder.h"
#include "retape/core/tensor.h"
#include "retape/kernels/fusion.h"
#include "retape/kernels/pointwise.h"

// A Program is a list of kernel calls over numbered buffers. It is plain data, which passes
// rewrite.

namespace retape::compiler {

using detail::Ref;
using detail::Storage;
using kernels::Access;

/// A block of memory. No buffer that a program writes overlaps another.
struct Buffer {
  enum class Role : uint8_t {
    input,      ///< the caller's, which may be read and written
    output,     ///< new at each call, and kept by the caller
    temporary,  ///< lies in the arena, and starts with garbage
    constant,   ///< in host memory, and never written
  };

  Role role;
  Device device;
  /// Of an input this says nothing, and its operands may have negative offsets.
  int64_t bytes;
  int port = -1;               ///< of an input or output: its place among a call's addresses
  Ref<Storage> constant = {};  ///< the elements

  bool is_temporary() const { return role == Role::temporary; }
  bool is_constant() const { return role == Role::constant; }
};

/// How elements lie in a buffer. Those of a Plan have the plan's dims, merged and in memory order.
struct Layout {
  DType dtype;
  Shape shape;      ///< the outermost dim first
  Strides strides;  ///< in bytes

  int64_t numel() const;
  friend bool operator==(const Layout&, const Layout&) = default;
};

/// Gives equal layouts one number.
class Layouts {
 public:
  int add(const Layout& layout);
  /// The reference lasts until the next layout is added.
  const Layout& operator[](int number) const { return all_[number]; }

 private:
  struct Hash {
    size_t operator()(const Layout& layout) const;
  };

  std::vector<Layout> all_;
  std::unordered_map<Layout, int, Hash> numbers_;
  int latest_ = -1;
};

/// A tensor argument of a step. Only those of `map` and `copy` are sure to stay within the layout;
/// any other kernel may touch any part of the buffer.
struct Operand {
  int buffer;
  int layout;
  int64_t offset;  ///< in bytes
  Access access;

  bool reads() const { return access != Access::write; }
  bool writes() const { return access != Access::read; }
  friend bool operator==(const Operand&, const Operand&) = default;
};

/// Any other argument, or a field of one. An optional tensor has an integer that says if it is
/// there.
struct Attribute {
  enum class Kind : uint8_t { integer, real, literal };

  int64_t bits;
  Kind kind = Kind::integer;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

struct Kernel;
struct OpaqueCall;

/// Exactly one of `kernel`, `fusion` and `opaque` is set.
struct Step {
  /// Work that a backend has prepared in place of several steps.
  struct Fusion {
    Ref<kernels::Fused> work;
    std::string text;  ///< for the listing, such as "chain(mul, tanh)"
  };

  const Kernel* kernel = nullptr;
  std::shared_ptr<const Fusion> fusion = {};
  std::shared_ptr<const OpaqueCall> opaque = {};
  Device device = {};
  int origin = 0;  ///< its position in the recording
  /// In the order of the kernel's arguments and their fields, without absent tensors.
  detail::SmallVector<Operand, 3> operands = {};
  detail::SmallVector<Attribute, 4> attributes = {};

  /// Whether it calls the kernel of this table.
  bool calls(const kernels::TableBase& table) const;

  /// Whether it may throw, draws random numbers or runs a custom op. Such steps are never dropped
  /// and keep their order, and no write to an input or an output moves past one.
  bool has_effects() const;

  /// These two are for a call of `map`.
  kernels::PointwisePart part() const {
    return {static_cast<int>(attributes[0].bits), static_cast<int>(attributes[1].bits)};
  }
  DType dtype() const { return static_cast<DType>(attributes[2].bits); }
};

struct Program {
  std::vector<Buffer> buffers;
  Layouts layouts;
  std::vector<Step> steps;

  const Buffer& buffer_of(const Operand& operand) const { return buffers[operand.buffer]; }
  const Layout& layout_of(const Operand& operand) const { return layouts[operand.layout]; }

  /// Returns the new buffer's number.
  int add(Buffer buffer);
};

/// Where a program uses one buffer.
struct Usage {
  int first = -1;  ///< the first step, or -1 if there is none
  int last = -1;
  int writers = 0;  ///< how many operands write it
};

/// One for each buffer.
std::vector<Usage> usage_of(const Program& program);

/// Mixes `value` into a hash.
inline size_t mixed(size_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

}  // namespace retape::compiler
